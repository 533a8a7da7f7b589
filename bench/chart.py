"""An SVG of the `rest` figures: a panel of bars for each reply size.

It has no background and uses only mid tones, so the one file reads on light and dark pages.
"""

from collections.abc import Mapping
from html import escape

from bench.cost import Cost
from bench.report import figure
from bench.subjects import LUA, PROXY

_WIDTH, _LEFT, _LONGEST, _ROW = 680, 130, 380, 24
_INK, _ACCENT, _PEER = "#768390", "#e8590c", "#8c98a5"


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y}" {style}>{escape(words)}</text>'


def draw(panels: Mapping[str, Mapping[str, Cost]]) -> str:
    title = "CPU per request, in microseconds"
    parts = [
        _text(0, 18, title, 'font-size="16" font-weight="600"'),
        _text(_WIDTH, 18, "Shorter is better. Each size has its own scale.", 'text-anchor="end"'),
    ]
    y = 28
    for heading, costs in panels.items():
        y += _ROW
        parts.append(_text(0, y, heading, 'font-weight="600"'))
        longest = max((cost.cpu_us for cost in costs.values()), default=1)
        for name, cost in costs.items():
            y += _ROW
            length, label = max(_LONGEST * cost.cpu_us / longest, 2), figure(cost.cpu_us)
            style, paint = "", f'fill="{_PEER}" opacity="{0.9 if name == LUA.name else 0.4}"'
            if name.startswith(PROXY.name):
                style, paint = f'fill="{_ACCENT}" font-weight="600"', f'fill="{_ACCENT}"'
                if LUA.name in costs:
                    label += f" ({cost.cpu_us / costs[LUA.name].cpu_us:.0%} of Lua's)"
            parts += [
                _text(_LEFT - 10, y, name, f'text-anchor="end" {style}'),
                f'<rect x="{_LEFT}" y="{y - 13}" width="{length:.1f}" height="17" rx="3" {paint}/>',
                _text(_LEFT + length + 8, y, label, style),
            ]
        y += 10
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{y}" '
        f'viewBox="0 0 {_WIDTH} {y}" role="img" fill="{_INK}" font-size="13" '
        f'font-family="system-ui, Helvetica, Arial, sans-serif"><title>{title}</title>'
    )
    return "\n".join([head, *parts, "</svg>\n"])
