import json
from pathlib import Path

import pytest

from agents.fakes import Scripted, run
from rl_mind_agents import GRPOConfig, read_tasks
from rl_mind_agents.tasks import files
from rl_mind_agents.tasks.arithmetic import tool_arithmetic, unseen_questions
from rl_mind_agents.tasks.catalog import make_suite
from rl_mind_agents.tasks.suite import hold_out

TASKS = [{"question": "Où?\u2028", "answer": "là"}, {"question": "2+2", "answer": 4}]
LINES = [json.dumps(task, ensure_ascii=False) for task in TASKS]
NEEDS = ("question", "answer")


def call(name, a, b):
    return f"<tool_call>{json.dumps({'name': name, 'arguments': {'a': a, 'b': b}})}</tool_call>"


def read(data):
    Path("tasks.jsonl").write_bytes(data)
    return read_tasks("tasks.jsonl", NEEDS)


@pytest.mark.parametrize(
    "data",
    [
        "\n".join(LINES).encode(),
        ("\r\n\r\n".join(LINES) + "\r\n").encode("utf-8-sig"),
        "\r".join(LINES).encode("utf-16"),
        b"".join(f"{line}\n".encode("utf-8-sig") for line in LINES),
        json.dumps(TASKS, indent=2).encode(),
        "\n".join(json.dumps(task, indent=2) for task in TASKS).encode(),
    ],
    ids=["plain", "windows", "utf-16", "joined", "list", "indented"],
)
def test_files_as_people_save_them(data):
    assert read(data) == TASKS


def test_other_names_for_the_question_and_the_answer():
    chat = [{"role": "user", "content": "q"}]
    first, second = read(
        json.dumps([{"Prompt ": "q", "ground_truth": 0}, {"prompt": chat, "ANSWER": "a"}]).encode()
    )
    assert (first["question"], first["answer"], second["messages"]) == ("q", 0, chat)


@pytest.mark.parametrize(
    ("last_line", "message"),
    [
        (b'{"question": "q", "answer"', "line 3: this is not valid JSON"),
        (b'{"question": "caf\xe9", "answer": 1}', "line 3: this is not UTF-8"),
        (b'{"text": "q", "answer": 1}', "line 3: a task needs a 'question'"),
        (b'{"messages": ["q"], "answer": 1}', "line 3: a task needs a 'question'"),
        (b'{"question": "q", "answer": null}', "line 3: a task needs an 'answer'"),
        (b'{"question": "q", "answer": NaN}', "line 3: a task needs an 'answer'"),
        (b'"q"', "line 3: a task must be an object"),
    ],
)
def test_a_bad_line_is_named(last_line, message):
    with pytest.raises(ValueError, match=message):
        read(LINES[0].encode() + b"\n\n" + last_line)


def test_missing_empty_and_huge_files(monkeypatch):
    with pytest.raises(FileNotFoundError, match="no task file"):
        make_suite("none.jsonl", GRPOConfig())
    with pytest.raises(ValueError, match="Did you mean 'tool-arithmetic'"):
        make_suite("tool_arithmetic", GRPOConfig())
    with pytest.raises(ValueError, match="holds no task"):
        read(b"\n")
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 5)
    with pytest.raises(ValueError, match="over the limit"):
        read(LINES[0].encode())


def test_a_repeated_question_is_never_on_both_sides():
    tasks = [{"question": str(n % 40), "id": n} for n in range(120)]
    train, validation, test = ({t["question"] for t in part} for part in hold_out(tasks, 100))
    assert (len(train), len(validation), len(test), len(train | validation | test)) == (
        32,
        4,
        4,
        40,
    )
    assert {task["question"] for task in hold_out(tasks[::-1], 100)[2]} == test
    with pytest.raises(ValueError, match="2 distinct"):
        hold_out(tasks[:2], 100)


def test_held_out_numbers_are_never_trained_on():
    def numbers(tasks):
        return {"".join(filter(str.isdigit, task["question"])) for task in tasks}

    suite = tool_arithmetic(seed=5)
    parts = [suite.train, suite.validation, suite.test, unseen_questions()]
    assert len(set().union(*map(numbers, parts))) == sum(map(len, parts))
    assert suite.test == tool_arithmetic(seed=6).test


@pytest.mark.parametrize(
    ("replies", "two_turn", "reward"),
    [
        ([call("sub", 9, 4)], False, 1),
        ([call("add", 9, 4)], False, 0),
        ([call("minus", 9, 4)], False, 0),
        ([call("sub", "9", "4")], False, 0),
        ([call("sub", 9, 4) * 2], False, 0),
        (["5"], False, 0),
        ([call("sub", 9, 4), "The answer is 5."], True, 1),
        ([call("sub", 9, 4), "The answer is 6."], True, 0),
        ([call("sub", 9, 4), call("add", 0, 5)], True, 0),
        ([call("add", 9, 4), "The answer is 5."], True, 0),
        (["The answer is 5."], True, 0),
    ],
)
def test_the_arithmetic_reward(replies, two_turn, reward):
    suite, script = tool_arithmetic(two_turn=two_turn), iter(replies)
    task, model = {"question": "9 minus 4?", "answer": 5}, Scripted(lambda text: next(script))
    (episode,) = run([task], suite.workflow_cls, suite.workflow_args, model)
    assert episode.trajectories[0].reward == episode.is_correct == reward
    assert len(model.calls) == len(replies)


def test_settings_describe_a_tool_loop():
    settings = {"tasks.tools": "calculator, math:factorial", "tasks.system_prompt": "Be exact."}
    suite = make_suite(TASKS, GRPOConfig.from_dict(settings), validation=TASKS)
    use = '<tool_call>{"name": "calculator", "arguments": {"expression": "2+2"}}</tool_call>'
    model = Scripted(lambda text: use if text == "2+2" else text)
    assert run(TASKS[1:], suite.workflow_cls, suite.workflow_args, model)[0].is_correct
    system = model.calls[0][0][0]["content"]
    assert system.startswith("Be exact.") and '"name": "factorial"' in system
    with pytest.raises(ValueError, match="tasks.reward: cannot import"):
        make_suite(TASKS, GRPOConfig.from_dict({"tasks.reward": "nowhere:score"}))
