"""Figures to play with. Each is computed by the function that the algorithms train with."""

import torch
from ipywidgets import FloatSlider
from matplotlib.figure import Figure

from rl_mind.rendering.sliders import SliderFigure
from rl_mind_deep.ppo import ppo_clip_loss
from rl_mind_deep.returns import gae


def clip_figure(clip: float) -> Figure:
    """One sample's objective against its probability ratio, for a good and a bad action."""
    figure = Figure(figsize=(8, 3.5), layout="constrained")
    ratios = torch.linspace(0.2, 1.8, 161)[:, None]
    for axes, advantage in zip(figure.subplots(1, 2), (1.0, -1.0), strict=True):
        loss_at = torch.vmap(ppo_clip_loss, in_dims=(0, None, None))
        objective = -loss_at(ratios.log(), torch.zeros(1), torch.tensor([advantage]), clip=clip)
        axes.plot(ratios, objective, linewidth=2.5, label="clipped")
        axes.plot(ratios, ratios * advantage, "--", color="grey", label="not clipped")
        axes.plot(1, advantage, "ko", label="before the update")
        axes.axvspan(1 - clip, 1 + clip, alpha=0.12)
        verdict = "better" if advantage > 0 else "worse"
        title = rf"{verdict} than expected: $\hat A = {advantage:+.0f}$"
        axes.set(title=title, xlabel=r"probability ratio $\rho$", ylabel="objective")
    figure.legend(handles=axes.lines, loc="outside lower center", ncols=3, frameon=False)
    return figure


def explore_clip() -> SliderFigure:
    slider = FloatSlider(0.2, min=0.05, max=0.7, step=0.05, description="clip ε")
    return SliderFigure(clip_figure, clip=slider)


def lambda_figure(lam: float, gamma: float) -> Figure:
    """How far back one surprising reward, at step 15 of 20, earns credit."""
    reward = (torch.arange(20) == 15).float()[:, None]
    value, never = torch.zeros(20, 1), torch.zeros(20, 1, dtype=torch.bool)
    advantage = gae(reward, value, value, never, never, gamma=gamma, lam=lam)
    figure = Figure(figsize=(8, 2.8), layout="constrained")
    axes = figure.add_subplot(xlabel="step $t$", ylabel=r"advantage $\hat A_t$", ylim=(0, 1.1))
    axes.bar(
        range(20), advantage[:, 0].tolist(), color=["C1" if t == 15 else "C0" for t in range(20)]
    )
    axes.set(title="The critic expects nothing, and step 15 pays 1", xticks=range(20))
    return figure


def explore_lambda() -> SliderFigure:
    return SliderFigure(
        lambda_figure,
        lam=FloatSlider(0.8, min=0, max=1, step=0.05, description="λ"),
        gamma=FloatSlider(0.98, min=0.5, max=1, step=0.02, description="γ"),
    )
