from rl_mind.cli import main

if __name__ == "__main__":
    main(prog_name="rl-mind")
