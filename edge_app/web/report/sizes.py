"""A pen's distributions and growth, one scale at a time."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from edge_app.arrays import Array
from edge_app.stock.distribution import describe
from edge_app.web.axes import histogram
from edge_app.web.report.charts import growth_chart, histogram_chart
from edge_app.web.report.growth import DAY_S, Growth
from edge_app.web.report.markup import card, el, figure, note, short, table
from edge_app.web.report.pens import Pen, Table
from edge_app.web.scales import Scale

MAX_LISTED_SCALES = 50
_RECENT_DAYS = 7
_PIXELS = "Pixels depend on how near a fish swims, so they are not its true size."


def by_importance(pen: Pen) -> list[tuple[Scale, Table]]:
    return sorted(pen.sizes.items(), key=lambda item: (item[0].unit != "mm", -len(item[1])))


def size_sections(pen: Pen, charted_count: int) -> Iterator[Element]:
    scales = by_importance(pen)
    for scale, sizes in scales[:charted_count]:
        if len(scales) > 1 or scale.species:
            yield el("h3.group", short(scale.label), el("span.muted", f" · {len(sizes):,} fish"))
        quantities = [(short(scale.length_name), scale.unit, sizes["length"])]
        if not np.isnan(sizes["weight"]).all():
            quantities.append(("Weight", "g", sizes["weight"]))
        elif not np.isnan(sizes["height"]).all():
            quantities.append(("Height", scale.unit, sizes["height"]))
        yield el("div.columns", [_distribution(*each, sizes["epoch_s"]) for each in quantities])
        growths = [
            _growth(name, unit, growth)
            for name, unit, values in quantities
            if name != "Height" and (growth := Growth.of(sizes["epoch_s"], values))
        ]
        if growths:
            yield el("div.columns", growths)
    if others := scales[charted_count:]:
        listed = others[:MAX_LISTED_SCALES]
        yield card(
            "Smaller groups",
            _statistics([(short(scale.label), sizes["length"]) for scale, sizes in listed]),
            note(f"{len(others) - len(listed)} more are left out." if others != listed else None),
        )


def _distribution(name: str, unit: str, values: Array, epoch_s: Array) -> Element:
    is_known = ~np.isnan(values)
    values, day = values[is_known], epoch_s[is_known] // DAY_S
    rows, dated = [("All", values)], day[~np.isnan(day)]
    if dated.size and np.ptp(dated) >= 2 * _RECENT_DAYS:  # the fish have grown meanwhile
        rows.append((f"Last {_RECENT_DAYS} days", values[day > dated.max() - _RECENT_DAYS]))
    bins = histogram(values)
    return card(
        f"{name}, {unit}",
        histogram_chart(bins, unit),
        _statistics(rows),
        note(
            f"{bins.outliers:,} fish lie far off the chart." if bins.outliers else None,
            _PIXELS if unit == "px" else None,
        ),
    )


def _statistics(groups: list[tuple[str, Array]]) -> Element:
    rows = [
        (
            name,
            figure(sizes.count),
            figure(sizes.mean, 1) + (f" ± {sizes.ci_half_width:,.1f}" if sizes.ci else ""),
            figure(sizes.median),
            f"{figure(sizes.p10)}\N{EN DASH}{figure(sizes.p90)}",
            figure(sizes.cv_pct, 1),
        )
        for name, values in groups
        if (sizes := describe(values))
    ]
    return table(("", "Fish", "Mean", "Median", "10\N{EN DASH}90%", "CV, %"), rows)


def _growth(name: str, unit: str, growth: Growth) -> Element:
    trend = None if unit == "px" else growth.trend()
    period = "day" if growth.days_per_point == 1 else f"{growth.days_per_point} days"
    return card(
        f"{name} by day, {unit}",
        trend
        and el(
            "p.rate",
            el("b", f"{trend.per_day:+,.2f} {unit} a day"),
            el("span.muted", f" ± {trend.ci_half_width:,.2f}"),
        ),
        growth_chart(growth, trend, unit),
        note(
            f"The mean of each {period} (UTC), with its 95% interval.",
            "No growth rate is given for pixels." if unit == "px" else None,
        ),
    )
