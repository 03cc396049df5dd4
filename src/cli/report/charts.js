// The heat map, the curve and the plot against occupancy. Text enters the page only as text nodes.

// Lightness rises with time, so the scale reads the same without colour.
const BANDS = [
  {upTo: 1.02, colour: "#12245c"},
  {upTo: 1.05, colour: "#1f4896"},
  {upTo: 1.1, colour: "#2470b0"},
  {upTo: 1.25, colour: "#2e9bbd"},
  {upTo: 1.5, colour: "#62bdbd"},
  {upTo: 2, colour: "#9ed6b8"},
  {upTo: 4, colour: "#cfe7ac"},
  {upTo: Infinity, colour: "#f1eeb4"},
];

const SHAPES = {
  winner: "M0-8.5 2.4-3 8.2-2.6 3.8 1.3 5.1 7 0 4-5.1 7-3.8 1.3-8.2-2.6-2.4-3Z",
  baseline: "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0Z",
  occupancy: "M0-6.5 6.5 0 0 6.5-6.5 0Z",
};

const CHARACTER_WIDTH = 7;
const MAP_WIDTH = 780;
const MAX_DRAWN_UNTRIED = 20000;

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const html = (tag, attributes = {}, ...children) =>
    fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
    fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const clamp = (value, least, most) => Math.min(most, Math.max(least, value));
const shorten = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
const label = (x, y, anchor, text, more = {}) =>
    svg("text", {x, y, "text-anchor": anchor, ...more}, text);
const cross = (x, y) => svg("path", {class: "rejected", d: `M${x - 3.5} ${y - 3.5}l7 7m0-7l-7 7`});
const mark = (role, x, y) =>
    svg("path", {class: `mark ${role.id}`, d: SHAPES[role.id], transform: `translate(${x} ${y})`});
const icon = (...shapes) => svg("svg", {class: "icon", width: 18, height: 18}, ...shapes);
const colourOf = (model, trial) => BANDS.find((b) => trial.time_ms / model.best <= b.upTo).colour;

// Marks that share a place stand side by side.
function drawMarks(parent, roles, x, y) {
  roles.forEach((role, i) => parent.append(mark(role, x + (i - (roles.length - 1) / 2) * 11, y)));
}

function valueLabel(axis, value) {
  const covers = value === "0" && (axis.name === "grid_multiple" || axis.name === "y_split");
  return covers ? "cover" : shorten(value, 18);
}

const labelWidth = (axis) => CHARACTER_WIDTH *
    axis.values.reduce((most, v) => Math.max(most, valueLabel(axis, v).length), 0);

function describe(model, point) {
  const {trial} = point;
  const roles = point.roles.map((role) => ` · ${role.label}`).join("");
  const config = html("code", {}, point.config.replaceAll(",", ",\n"));
  if (!trial) {
    const why = model.triedAll ? "It is outside the space, or repeats another's launch." : "";
    return [html("b", {}, `Untried${roles}`), config, why];
  }
  if (isRejected(trial)) {
    const outcome = trial.outcome.replace("_", " ");
    return [html("b", {}, `Rejected: ${outcome}${roles}`), config, shorten(trial.reason, 1200)];
  }
  const spread = trial.samples === 1 ? "" : `, spread ${(100 * trial.spread).toFixed(1)}%`;
  return [
    html("b", {}, formatTime(trial.time_ms) + roles),
    config,
    `${formatRatio(trial.time_ms / model.best)} the best time\n`,
    `${formatCount(trial.samples, "sample")}${spread}\n`,
    `occupancy ${Math.round(100 * trial.occupancy)}%, `,
    `${formatCount(trial.registers, "register")}, `,
    formatCount(trial.local_bytes, "local byte"),
    point.uncompared ? "\nNot compared with the baseline, so it may be wrong" : "",
  ];
}

function describeCell(model, cell) {
  const lines = describe(model, cell.best);
  const tried = cell.points.filter((point) => point.trial);
  const rejected = tried.filter((point) => isRejected(point.trial));
  if (tried.length > 1) lines.push(`\n\n${tried.length} tried here, ${rejected.length} rejected`);
  for (const point of cell.points) {
    if (point === cell.best || !(point.roles.length || point === rejected[0])) continue;
    lines.push(html("hr"), ...describe(model, point));
  }
  return lines;
}

// `find` takes a position in the chart, and gives the box to outline and the lines to show, if any.
function onHover(chart, find) {
  const tip = document.getElementById("tip");
  const cursor = svg("rect", {class: "cursor", rx: 2});
  const hide = () => {
    tip.hidden = true;
    cursor.remove();
  };
  chart.addEventListener("mouseleave", hide);
  chart.addEventListener("mousemove", (event) => {
    const origin = chart.getBoundingClientRect();
    const found = find(event.clientX - origin.left, event.clientY - origin.top);
    if (!found) return hide();
    chart.append(fill(cursor, found.box, []));
    tip.replaceChildren(...found.lines);
    tip.hidden = false;
    tip.style.left = "0";
    const beside = (at, size, room) =>
        Math.max(0, at + 16 + size < room ? at + 16 : at - 16 - size);
    const {clientWidth, clientHeight} = document.documentElement;
    tip.style.top = `${beside(event.clientY, tip.offsetHeight, clientHeight)}px`;
    tip.style.left = `${beside(event.clientX, tip.offsetWidth, clientWidth)}px`;
  });
}

function drawTicks(chart, axis, left, step, y) {
  const every = Math.ceil((labelWidth(axis) + 6) / step);
  axis.values.forEach((value, i) => {
    if (i % every !== every - 1) return;
    chart.append(label(left + (i + 0.5) * step, y + 14, "middle", valueLabel(axis, value)));
  });
  const middle = left + (axis.values.length * step) / 2;
  chart.append(label(middle, y + 30, "middle", shorten(axis.name, 40), {class: "title"}));
}

const sideTitle = (text, middle) =>
    label(0, 0, "middle", text, {class: "title", transform: `translate(11 ${middle}) rotate(-90)`});

function emptyCell(settings) {
  const side = (name) => Number(settings.get(`block_size_${name}`) ?? 1);
  const config = [...settings].map(([name, value]) => `${name}=${value}`).join(",");
  return {config, roles: [], tooLarge: side("x") * side("y") * side("z") > MAX_THREADS};
}

const corner = ({x, y}) => svg("path", {class: "uncompared", d: `M${x} ${y}h6l-6 6z`});

function drawCell(chart, model, cell, box) {
  const {trial} = cell.best;
  const [x, y] = [box.x + box.width / 2, box.y + box.height / 2];
  if (hasTime(trial))
    chart.append(svg("rect", {class: "cell", ...box, fill: colourOf(model, trial)}));
  else if (isRejected(trial))
    chart.append(svg("rect", {...box, fill: "#fbe6da"}), cross(x, y));
  if (cell.best.uncompared) chart.append(corner(box));
}

// `shared` has the settings that every cell of this panel shares.
function drawHeatMap(model, view, cells, shared, title) {
  const {across, down} = view;
  const [columns, rows] = [across.values.length, down.values.length];
  const left = labelWidth(down) + 26;
  const top = title ? 22 : 4;
  const room = view.panels && columns <= 16 ? MAP_WIDTH / 2 - 14 : MAP_WIDTH;
  const width = clamp(Math.floor((room - left - 16) / columns), 9, 64);
  const height = clamp(Math.floor((view.panels ? 150 : 240) / rows), 16, 44);
  const bottom = top + rows * height;
  const chart =
      svg("svg", {class: "heat", width: left + columns * width + 16, height: bottom + 36});
  const boxOf = (column, row) => ({
    x: left + column * width,
    y: top + row * height,
    width: width - 1,
    height: height - 1,
  });
  const emptyAt = (column, row) => emptyCell(
      new Map([...shared, [across.name, across.values[column]], [down.name, down.values[row]]]));

  if (title) chart.append(label(left, 14, "start", title, {class: "title", "font-weight": 600}));
  const area = {x: left, y: top, width: columns * width - 1, height: rows * height - 1};
  chart.append(svg("rect", {class: "floor", ...area}));
  let [dots, gaps] = ["", ""];
  for (let key = 0; key < columns * rows && columns * rows <= MAX_DRAWN_UNTRIED; key++) {
    if (cells.has(key)) continue;
    const [column, row] = [key % columns, Math.floor(key / columns)];
    const {x, y} = boxOf(column, row);
    if (emptyAt(column, row).tooLarge)
      gaps += `M${x} ${y}h${width}v${height}h${- width}Z`;
    else
      dots += `M${x + width / 2 - 1.5} ${y + height / 2 - 1.5}h2v2h-2Z`;
  }
  chart.append(svg("path", {class: "untried", d: dots}), svg("path", {class: "outside", d: gaps}));
  for (const cell of cells.values()) drawCell(chart, model, cell, boxOf(cell.column, cell.row));
  for (const cell of cells.values()) {
    const {x, y} = boxOf(cell.column, cell.row);
    const roles = cell.points.flatMap((point) => point.roles);
    drawMarks(chart, roles, x + (width - 1) / 2, y + (height - 1) / 2);
  }
  down.values.forEach(
      (value, row) => chart.append(
          label(left - 6, top + (row + 0.5) * height + 3, "end", valueLabel(down, value))),
  );
  chart.append(sideTitle(shorten(down.name, 18), Math.max((top + bottom) / 2, 44)));
  drawTicks(chart, across, left, width, bottom);

  onHover(chart, (x, y) => {
    const [column, row] = [Math.floor((x - left) / width), Math.floor((y - top) / height)];
    if (column < 0 || column >= columns || row < 0 || row >= rows) return null;
    const cell = cells.get(row * columns + column);
    const empty = emptyAt(column, row);
    const lines = cell ? describeCell(model, cell) :
        empty.tooLarge ? [`No candidate: a block has at most ${MAX_THREADS} threads`] :
                         describe(model, empty);
    return {box: boxOf(column, row), lines};
  });
  return chart;
}

// Draws the time axis and returns its scale: logarithmic if the times span more than a factor of 4.
function drawTimeAxis(chart, points, left, right, top, bottom) {
  const times = points.map((point) => point.trial.time_ms);
  const least = times.reduce((a, b) => Math.min(a, b), times[0] ?? 1) / 1.03;
  const most = times.reduce((a, b) => Math.max(a, b), times[0] ?? 1) * 1.03;
  const isLog = most / least > 4;
  const warp = isLog ? Math.log : (time) => time;
  const scale = (time) =>
      bottom - 8 - ((bottom - top - 16) * (warp(time) - warp(least))) / (warp(most) - warp(least));

  const power = (value) => 10 ** Math.floor(Math.log10(value));
  const rough = (most - least) / 6;
  const step = [1, 2, 5, 10].map((m) => m * power(rough)).find((s) => s >= rough);
  const decade = most / least < 12 ? [1, 1.5, 2, 3, 5, 7] : [1, 2, 5];
  const ticks = Array.from(
      {length: 36},
      (_, i) => isLog ?
          decade[i % decade.length] * power(least) * 10 ** Math.floor(i / decade.length) :
          (Math.ceil(least / step) + i) * step,
  );
  let previous = Infinity;
  for (const tick of times.length ? ticks : []) {
    const y = scale(tick);
    if (!(tick >= least && tick <= most) || previous - y < 16) continue;
    previous = y;
    const text = formatTime(tick).replace(/^[\d.]+/, Number);
    chart.append(svg("line", {class: "grid", x1: left, x2: right, y1: y, y2: y}));
    chart.append(label(left - 6, y + 4, "end", text));
  }
  chart.append(svg("line", {class: "grid", x1: left, x2: right, y1: bottom, y2: bottom}));
  chart.append(sideTitle(isLog ? "time (log scale)" : "time", (top + bottom) / 2));
  return scale;
}

// Each spot is { x, y, point }. Of those on one pixel only one is drawn, which bounds a large plot.
function drawSpots(chart, model, spots) {
  const distinct = new Map();
  for (const spot of spots) distinct.set(`${Math.round(spot.x)} ${Math.round(spot.y)}`, spot);
  for (const {x, y, point} of distinct.values()) {
    const at = {cx: x, cy: y};
    if (isRejected(point.trial))
      chart.append(cross(x, y));
    else if (!hasTime(point.trial))
      chart.append(svg("circle", {class: "untried", ...at, r: 1.5}));
    else if (point.uncompared)
      chart.append(
          svg("circle", {class: "ring", ...at, r: 3, stroke: colourOf(model, point.trial)}));
    else
      chart.append(
          svg("circle", {class: "dot", ...at, r: 3.5, fill: colourOf(model, point.trial)}));
  }
  const marked = spots.filter((spot) => spot.point.roles.length);
  // The winner is drawn last, on top.
  marked.sort((a, b) => ROLES.indexOf(b.point.roles[0]) - ROLES.indexOf(a.point.roles[0]));
  for (const spot of marked) drawMarks(chart, spot.point.roles, spot.x, spot.y);

  const targets = [...marked, ...distinct.values()];
  onHover(chart, (x, y) => {
    // A mark covers the dots around it, so it is taken to be nearer than they are.
    const distance = (spot) =>
        Math.hypot(spot.x - x, spot.y - y) - (spot.point.roles.length ? 5 : 0);
    const spot = targets.reduce((a, b) => (distance(b) < distance(a) ? b : a), targets[0]);
    if (!spot || distance(spot) > 14) return null;
    const box = {x: spot.x - 7, y: spot.y - 7, width: 14, height: 14};
    return {box, lines: describe(model, spot.point)};
  });
}

// Candidates without a time stand in a strip below the curve.
function drawCurve(model, axis, cells) {
  const [left, right, top, bottom, strip] = [78, MAP_WIDTH - 16, 4, 220, 20];
  const chart = svg("svg", {class: "line", width: MAP_WIDTH, height: bottom + strip + 36});
  const scale = drawTimeAxis(chart, model.timed, left, right, top, bottom);
  const step = (right - left) / axis.values.length;
  const spots = axis.values.map((value, column) => {
    const point =
        cells.get(column)?.best ?? emptyCell(new Map([...model.settings, [axis.name, value]]));
    const y = hasTime(point.trial) ? scale(point.trial.time_ms) : bottom + strip / 2;
    return {x: left + (column + 0.5) * step, y, point};
  });
  const line = spots.filter((spot) => hasTime(spot.point.trial)).map(({x, y}) => `${x},${y}`);
  chart.append(svg("polyline", {class: "curve", points: line.join(" ")}));
  drawTicks(chart, axis, left, step, bottom + strip);
  drawSpots(chart, model, spots);
  return chart;
}

function drawOccupancy(model) {
  const [left, right, top, bottom] = [78, 340, 4, 240];
  const chart = svg("svg", {class: "scatter", width: right + 20, height: bottom + 36});
  const scale = drawTimeAxis(chart, model.timed, left, right, top, bottom);
  const along = (share) => left + share * (right - left);
  for (const percent of [0, 25, 50, 75, 100]) {
    const x = along(percent / 100);
    chart.append(svg("line", {class: "grid", x1: x, x2: x, y1: top, y2: bottom}));
    chart.append(label(x, bottom + 14, "middle", `${percent}%`));
  }
  chart.append(label(along(0.5), bottom + 30, "middle", "occupancy", {class: "title"}));
  const spots = model.timed.map((point) => ({
                                  x: along(point.trial.occupancy),
                                  y: scale(point.trial.time_ms),
                                  point,
                                }));
  drawSpots(chart, model, spots);
  return chart;
}

function drawLegend(model) {
  const step = 44;
  const scale = svg("svg", {width: BANDS.length * step, height: 28});
  BANDS.forEach((band, i) => {
    scale.append(svg("rect", {x: i * step, y: 2, width: step - 1, height: 11, fill: band.colour}));
    if (i + 1 < BANDS.length) scale.append(label((i + 1) * step, 25, "middle", `${band.upTo}×`));
  });
  const floor = svg("rect", {class: "floor", width: 18, height: 18});
  const sample = svg("rect", {width: 18, height: 18, fill: BANDS[1].colour});
  const dot = svg("rect", {class: "untried", x: 8, y: 8, width: 2, height: 2});
  return html(
      "div",
      {class: "legend"},
      "time ÷ best time",
      scale,
      html("span", {}, icon(floor, dot), " untried"),
      html("span", {}, icon(cross(9, 9)), " rejected"),
      model.points.some((point) => point.uncompared) ?
          html("span", {}, icon(sample, corner({x: 0, y: 0})), " or a ring: not compared") :
          "",
  );
}
