// An agent's steps on a time line, as data.py lays them out.

function timeLine(values, steps) {
  const isTimed = steps.some((step) => step.span);
  const item = (step, place) => {
    // Shortening leaves a note in place of the last steps.
    if (!isObject(step)) return el("li", {}, values.draw(step));
    if (step.isMissing) return el("li.wrong", {}, statusBadge("failed", "an expected call is missing"));
    const { kind, name, figures, span, isFirstWrong, hasFailed, ...content } = step;
    const title = [
      el("span.number", {}, String(place + 1)),
      el("span.muted", {}, kind),
      el("b", {}, values.draw(name ?? "")),
      hasFailed && statusBadge("error"),
      isFirstWrong && statusBadge("failed", "first wrong step"),
    ];
    const heading = [el("span.name", {}, title), isTimed && timeBar(span), el("span.figures", {}, figures)];
    const style = isFirstWrong || hasFailed ? "li.wrong" : "li";
    if (isEmpty(content)) return el(style, {}, el("div.step", {}, heading));
    const drawn = el("details", {}, el("summary.step", {}, heading), values.draw(content));
    drawn.open = Boolean(isFirstWrong || hasFailed);
    return el(style, {}, drawn);
  };
  return el(isTimed ? "ol.time-line.timed" : "ol.time-line", {}, steps.map(item));
}

function timeBar(span) {
  if (!span) return el("span", {});
  const [start, end] = span;
  const bar = el("span.bar", {});
  bar.style.left = `${100 * start}%`;
  bar.style.width = `${100 * (end - start)}%`;
  return el("span.track", { "aria-hidden": true }, bar);
}
