"""Watching environments: frames, players and videos."""

from rl_mind.rendering.curves import LiveCurve
from rl_mind.rendering.episodes import rollout_frames
from rl_mind.rendering.frames import (
    DecimateTrimmer,
    HistoryEntry,
    Trimmer,
    WindowTrimmer,
    decode_frame,
    encode_frame,
)
from rl_mind.rendering.viewer import FrameViewer, RenderWidget, animate_frames

__all__ = [
    "DecimateTrimmer",
    "FrameViewer",
    "HistoryEntry",
    "LiveCurve",
    "RenderWidget",
    "Trimmer",
    "WindowTrimmer",
    "animate_frames",
    "decode_frame",
    "encode_frame",
    "rollout_frames",
]
