// Winners as the charts need them. Names are kept in Maps, where "__proto__" is just a name.
"use strict";

const ROLES = [
  {id: "winner", label: "Winner", field: "config"},
  {id: "baseline", label: "Baseline", field: "baseline_config"},
  {id: "occupancy", label: "Occupancy API", field: "occupancy_config"},
];

const MAX_THREADS = 1024;

function parseSettings(text, separator) {
  const settings = new Map();
  for (const part of text.split(separator)) {
    const equals = part.indexOf("=");
    if (equals > 0) settings.set(part.slice(0, equals), part.slice(equals + 1));
  }
  return settings;
}

const hasTime = (trial) => Boolean(trial) && trial.outcome === "measured" && trial.time_ms > 0;
const isRejected = (trial) => Boolean(trial) && trial.outcome !== "measured";
// Only timed, so it may be wrong. `compared` is null if the tune did not note it.
const isUncompared = (winner, trial) =>
    hasTime(trial) && trial.compared === false && trial.config !== winner.baseline_config;
const countTried = (winner) => winner.trials.filter((trial) => trial.outcome !== "illegal").length;

// The axes with more than one value. Trials and the baseline may lie outside the declared ones.
function varyingAxes(declared, points) {
  const axes = new Map();
  for (const [name, list] of parseSettings(declared, ";")) axes.set(name, new Set(list.split(",")));
  for (const point of points) {
    for (const [name, value] of point.settings) {
      if (!axes.has(name)) axes.set(name, new Set());
      axes.get(name).add(value);
    }
  }
  return [...axes].filter(([, set]) => set.size > 1).map(([name, set]) => {
    const values = [...set];
    if (values.every((value) => Number.isFinite(Number(value)))) values.sort((a, b) => a - b);
    return {name, values, index: new Map(values.map((value, i) => [value, i]))};
  });
}

// A point is a candidate that was tried or has a role.
function buildModel(winner) {
  const points = new Map();
  const pointOf = (config) => {
    if (!points.has(config)) {
      points.set(config, {config, settings: parseSettings(config, ","), trial: null, roles: []});
    }
    return points.get(config);
  };
  for (const trial of winner.trials)
    Object.assign(pointOf(trial.config), {trial, uncompared: isUncompared(winner, trial)});
  for (const role of ROLES)
    if (winner[role.field]) pointOf(winner[role.field]).roles.push(role);

  const all = [...points.values()];
  const timed = all.filter((point) => hasTime(point.trial));
  return {
    points: all,
    timed,
    triedAll: winner.candidates > 0 && countTried(winner) >= winner.candidates,
    axes: varyingAxes(winner.axes, all),
    best: timed.reduce((best, point) => Math.min(best, point.trial.time_ms), Infinity),
    settings: pointOf(winner.config).settings,
  };
}

// Block size across, the longest other axis down, and a panel for each variant if they fit.
function defaultView(model) {
  const free = [...model.axes].sort((a, b) => b.values.length - a.values.length);
  const take = (name) => free.splice(Math.max(0, free.findIndex((a) => a.name === name)), 1)[0];
  const across = take("block_size_x");
  const down = take("block_size_y");
  const panels = free.find((axis) => axis.name === "variant");
  const fits = panels && panels.values.length * (down.values.length + 3) <= 60;
  return {across, down, panels: fits ? panels : undefined, fixed: new Map()};
}

function isBetter(point, other) {
  if (hasTime(point.trial) !== hasTime(other.trial)) return hasTime(point.trial);
  return hasTime(point.trial) ? point.trial.time_ms < other.trial.time_ms : !other.trial;
}

// One Map of cells for each panel. A cell shows the best of the points that fall in it.
function foldCells(model, view) {
  const placeOn = (axis, point) => (axis ? axis.index.get(point.settings.get(axis.name)) : 0);
  const panels = Array.from(view.panels ? view.panels.values : [0], () => new Map());
  const fixed = [...view.fixed];
  for (const point of model.points) {
    if (fixed.some(([name, value]) => point.settings.get(name) !== value)) continue;
    const [column, row, panel] =
        [view.across, view.down, view.panels].map((a) => placeOn(a, point));
    if (column === undefined || row === undefined || panel === undefined) continue;
    const key = row * view.across.values.length + column;
    if (!panels[panel].has(key)) panels[panel].set(key, {column, row, best: point, points: []});
    const cell = panels[panel].get(key);
    cell.points.push(point);
    if (isBetter(point, cell.best)) cell.best = point;
  }
  return panels;
}

function formatTime(ms) {
  if (!(ms > 0)) return "–";
  const [value, unit] = ms < 1 ? [ms * 1000, "µs"] : ms < 1000 ? [ms, "ms"] : [ms / 1000, "s"];
  return `${value.toFixed(value < 100 ? 2 : 1)} ${unit}`;
}

const formatRatio = (ratio) => (ratio > 0 && ratio < Infinity ? `${ratio.toFixed(2)}×` : "–");
const formatCount = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

function formatSize(winner) {
  const extent = [...winner.extent];
  const keys = [...winner.keys];
  while (extent.length > 1 && extent[extent.length - 1] === 1) extent.pop();
  while (keys[keys.length - 1] === 0) keys.pop();
  const size = extent.map((side) => side.toLocaleString("en")).join(" × ");
  return keys.length ? `${size} [${keys.join(", ")}]` : size;
}
