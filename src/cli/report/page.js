// Puts the page together: the table of winners, a section for each, and the faults.

// Past this many trials, a section is drawn only when it nears the screen.
const EAGER_TRIALS = 20000;
const SECTION_COST = 100;  // in trials
const MAX_PANELS = 64;

function badges(entry) {
  const words = [
    entry.superseded && "superseded",
    entry.derived && "derived",
    entry.verified === false && "unverified",
    entry.state !== "final" && entry.state,
    entry.tag && `tag ${entry.tag}`,
  ];
  return words.filter(Boolean).map((word) => html("span", {class: "badge"}, word));
}

// Lines may break after each comma, and the text still copies as it is.
const configText = (config) =>
    html("code", {}, ...config.split(/(?<=,)/).flatMap((part) => [part, html("wbr")]));

// The winner's and the baseline's own figures come first: they rest on the most samples.
function timeOf(winner, role) {
  const config = winner[role.field];
  if (role.id === "baseline" && winner.baseline_ms) return winner.baseline_ms;
  if (config === winner.config && winner.time_ms) return winner.time_ms;
  if (config && config === winner.baseline_config && winner.baseline_ms) return winner.baseline_ms;
  return winner.trials.find((trial) => trial.config === config && hasTime(trial))?.time_ms ?? 0;
}

// `columns` are [title, class]; entries come sorted by device, and each device gets a heading.
function table(columns, entries, cellsOf) {
  const row = (tag, cells) => html(
      "tr", {},
      ...cells.map((cell, i) => html(tag, {class: columns[i][1] ?? ""}, ...[cell].flat())));
  const body = html("tbody");
  entries.forEach((entry, i) => {
    if (entry.device !== entries[i - 1]?.device) {
      body.append(
          html("tr", {}, html("th", {class: "device", colspan: columns.length}, entry.device)));
    }
    body.append(row("td", cellsOf(entry, i)));
  });
  const head = html("thead", {}, row("th", columns.map(([title]) => title)));
  return html("div", {class: "scroll"}, html("table", {}, head, body));
}

function winnersTable(winners) {
  const largest = winners.reduce((most, winner) => Math.max(most, winner.speedup ?? 0), 2);
  const columns = [
    ["Kernel"],
    ["Size", "number"],
    ["Time", "number"],
    ["Speed-up", "number"],
    ["over the baseline", "bar"],
    ["Over occupancy API", "number"],
    ["Winner"],
  ];
  return table(columns, winners, (winner, i) => {
    const share = Math.log(Math.max(1, winner.speedup ?? 1)) / Math.log(largest);
    return [
      [html("a", {href: `#winner-${i}`}, winner.label), ...badges(winner)],
      formatSize(winner),
      formatTime(winner.time_ms),
      html("b", {}, formatRatio(winner.speedup)),
      html("div", {style: `width: ${Math.max(1, 100 * share)}%`}),
      formatRatio(timeOf(winner, ROLES[2]) / winner.time_ms),
      winner.words ?? configText(winner.config),
    ];
  });
}

function faultsSection(faults) {
  const cellsOf =
      (fault) => [[fault.label, ...badges(fault)], configText(fault.config), fault.reason];
  return html(
      "section",
      {id: "faults"},
      html("h2", {}, "Faults", html("small", {}, "candidates that later tunes skip")),
      table([["Kernel"], ["Candidate"], ["Reason"]], faults, cellsOf),
  );
}

function runOutcome(kernel) {
  if (!kernel.winner) return kernel.reason;
  return [
    html("span", {title: kernel.config}, kernel.winner),
    kernel.confirmed ? "" : html("span", {class: "badge"}, "unconfirmed"),
    html("p", {}, kernel.reason ? `For most of its time: ${kernel.reason}` : ""),
    html("p", {}, kernel.edit ? `In the source: ${kernel.edit}` : ""),
  ];
}

const formatShare = (ms, run) => `${(100 * ms / run.before_ms || 0).toFixed(0)}%`;

// The run's time by what became of it, the largest part first. Figures in a reason do not split it.
function runParts(run) {
  const parts = new Map();
  for (const kernel of run.kernels) {
    for (const shape of Array.isArray(kernel.shapes) ? kernel.shapes : [kernel]) {
      const why = shape?.config ? "" : String(shape?.reason).split(/: | \(/)[0];
      parts.set(why, (parts.get(why) ?? 0) + (Number(shape?.before_ms) || 0));
    }
  }
  const rows = [...parts].sort((a, b) => b[1] - a[1]).map(([why, ms]) => ({why, ms}));
  const columns = [["Share", "number"], ["", "bar times"], ["What became of it"]];
  return table(
      columns, rows,
      ({why, ms}) =>
          [formatShare(ms, run),
           html("div", {class: why ? "before" : "after", style: `width: ${formatShare(ms, run)}`}),
           why ? `Left alone: ${why}` : "Runs a faster variant",
  ]);
}

function runKernels(run) {
  const longest = run.kernels.reduce((most, kernel) => Math.max(most, kernel.before_ms), 0) || 1;
  const bar = (kind, ms) => html("div", {class: kind, style: `width: ${100 * ms / longest}%`});
  const columns = [
    ["Kernel"],
    ["Share", "number"],
    ["Launches", "number"],
    ["Before", "number"],
    ["After", "number"],
    ["Before (grey) and after", "bar"],
    ["Gain", "number"],
    ["Headroom", "number"],
    ["Winner, or why it was left alone"],
  ];
  return table(
      columns, run.kernels,
      (kernel) =>
          [html("span", {title: kernel.kernel ?? ""}, kernel.label),
           formatShare(kernel.before_ms, run),
           Number(kernel.launches).toLocaleString("en"),
           formatTime(kernel.before_ms),
           formatTime(kernel.after_ms),
           [bar("before", kernel.before_ms), bar("after", kernel.after_ms)],
           html("b", {}, kernel.winner ? formatRatio(kernel.gain) : ""),
           kernel.headroom ? `≤ ${formatRatio(kernel.headroom)}` : "–",
           runOutcome(kernel),
  ]);
}

function runSection(run) {
  const total = `${run.device} · GPU time in kernels: ${formatTime(run.before_ms)} as written, ` +
      `${formatTime(run.after_ms)} tuned: ${formatRatio(run.gain)}`;
  const delivered = run.delivered?.process;
  const where = run.folder ? ` in ${run.folder}` : "";
  return html(
      "section", {class: "run"},
      html("h2", {}, run.program, html("small", {}, `its latest run${where}`)),
      html("p", {}, total),
      html(
          "p", {},
          delivered ? `The whole process, plain against served: ` +
                  `${formatRatio(delivered.gain)} ± ${Number(delivered.doubt).toFixed(2)}` :
                      ""),
      runParts(run), runKernels(run),
      html(
          "p", {},
          "Headroom is how much faster a kernel could still be at the memory's peak, " +
              "where the bytes that it must move are known."));
}

function chooser(title, texts, chosen, onChange) {
  const select = html("select");
  for (const text of texts) select.append(html("option", {}, text));
  select.selectedIndex = chosen;
  select.addEventListener("change", () => onChange(select.selectedIndex));
  return html("label", {}, title, select);
}

// With more than two axes, the reader picks those to draw, and what becomes of the others.
function viewControls(model, view, redraw) {
  const controls = html("div", {class: "controls"});
  const assign = (place, axis) => {
    const holder = ["across", "down", "panels"].find((other) => view[other] === axis);
    if (axis && holder) view[holder] = view[place];
    view[place] = axis;
    if (view.panels?.values.length > MAX_PANELS) view.panels = undefined;
    view.down ??= model.axes.find((other) => other !== view.across && other !== view.panels);
    view.fixed.clear();
    redraw();
  };
  const axisChooser = (title, place, axes) => chooser(
      title,
      axes.map((axis) => axis?.name ?? "none"),
      axes.indexOf(view[place]),
      (i) => assign(place, axes[i]),
  );
  const others = model.axes.filter((axis) => axis !== view.across);
  controls.append(
      axisChooser("Columns", "across", model.axes),
      axisChooser("Rows", "down", others),
      axisChooser(
          "Panels", "panels", [undefined, ...others.filter((a) => a.values.length <= MAX_PANELS)]),
  );
  for (const axis of others.filter((other) => other !== view.down && other !== view.panels)) {
    const chosen = (axis.index.get(view.fixed.get(axis.name)) ?? -1) + 1;
    controls.append(
        chooser(
            shorten(axis.name, 40), ["best of all", ...axis.values], chosen,
            (i) => {
              if (i)
                view.fixed.set(axis.name, axis.values[i - 1]);
              else
                view.fixed.delete(axis.name);
              redraw();
            }),
    );
  }
  return controls;
}

function drawPanels(model, view) {
  const panels = foldCells(model, view);
  if (!view.down) return [drawCurve(model, view.across, panels[0])];
  return panels.map((cells, i) => {
    const shared = new Map(view.fixed);
    const {name, values} = view.panels ?? {};
    if (view.panels) shared.set(name, values[i]);
    const title = view.panels && shorten(`${name} = ${values[i]}`, 48);
    return drawHeatMap(model, view, cells, shared, title);
  });
}

function drawSpace(model) {
  const space = html("div", {class: "space"});
  if (!model.axes.length) return fill(space, {}, [html("p", {}, "There is only one candidate.")]);
  const view = defaultView(model);
  const redraw = () => {
    const focused = [...space.querySelectorAll("select")].indexOf(document.activeElement);
    space.replaceChildren(
        html("h3", {}, "Time across the space"),
        model.axes.length > 2 ? viewControls(model, view, redraw) : "",
        html("div", {class: "panels scroll"}, ...drawPanels(model, view)),
        drawLegend(model),
    );
    space.querySelectorAll("select")[focused]?.focus();
  };
  redraw();
  return space;
}

function drawPlots(winner, plots) {
  const model = buildModel(winner);
  plots.classList.remove("waiting");
  if (!winner.trials.length) return plots.append(html("p", {}, "No trials were stored."));
  plots.append(drawSpace(model));
  if (!model.timed.length) return;
  const title = html("h3", {}, "Time against occupancy");
  plots.append(html("div", {class: "occupancy scroll"}, title, drawOccupancy(model)));
}

function choiceCard(winner, role) {
  const time = timeOf(winner, role);
  const isOther = winner[role.field] !== winner.config;
  const ratio =
      isOther && time && winner.time_ms ? `${formatRatio(time / winner.time_ms)} the winner's` : "";
  return html(
      "div",
      {class: "choice"},
      icon(mark(role, 9, 9)),
      ` ${role.label}`,
      html("b", {}, time ? formatTime(time) : "not timed"),
      html("span", {}, ratio),
      winner.words ? html("p", {}, isOther ? "the original" : winner.words) :
                     configText(winner[role.field]),
  );
}

function winnerSection(winner, i) {
  const rejected = winner.trials.filter(isRejected).length;
  const uncompared = winner.trials.filter((trial) => isUncompared(winner, trial)).length;
  const facts = [
    winner.device,
    winner.trials.length &&
        `tried ${countTried(winner).toLocaleString("en")} of ` +
            formatCount(winner.candidates, "legal candidate"),
    rejected && `${rejected} rejected`,
    uncompared && `${uncompared.toLocaleString("en")} not compared`,
    winner.conditions && `compiled for ${winner.conditions}`,
    winner.tune_ms && `tuned in ${formatTime(winner.tune_ms)}`,
    winner.tuned_at && new Date(1000 * winner.tuned_at).toISOString().slice(0, 10),
  ];
  const cards = ROLES.filter((role) => winner[role.field]).map((role) => choiceCard(winner, role));
  return html(
      "section",
      {id: `winner-${i}`},
      html("h2", {}, winner.label, html("small", {}, formatSize(winner)), ...badges(winner)),
      html("p", {}, facts.filter(Boolean).join(" · ")),
      html("div", {class: "choices"}, ...cards),
      html("div", {class: "plots waiting"}),
  );
}

function summary(winners) {
  if (!winners.length) return "The cache has no winners yet. gridtune tune finds some.";
  const devices = new Set(winners.map((winner) => winner.device)).size;
  const logs = winners.filter((w) => w.speedup && !w.superseded).map((w) => Math.log(w.speedup));
  const mean = Math.exp(logs.reduce((a, b) => a + b, 0) / logs.length);
  const speedup =
      logs.length ? `, ${formatRatio(mean)} as fast as the baseline (geometric mean)` : "";
  return `${formatCount(winners.length, "winner")} on ${formatCount(devices, "device")}${speedup}.`;
}

function whenNear(element, action) {
  const observer = new IntersectionObserver(
      (entries) => {
        if (!entries.some((entry) => entry.isIntersecting)) return;
        observer.disconnect();
        action();
      },
      {rootMargin: "800px"},
  );
  observer.observe(element);
}

function drawPage({winners, faults}, runs) {
  const main = document.getElementById("main");
  document.getElementById("summary").textContent = summary(winners);
  main.append(...runs.map(runSection));
  if (winners.length) main.append(html("section", {id: "winners"}, winnersTable(winners)));
  if (faults.length) main.append(faultsSection(faults));
  let drawn = 0;
  winners.forEach((winner, i) => {
    const plots = main.appendChild(winnerSection(winner, i)).querySelector(".plots");
    drawn += winner.trials.length + SECTION_COST;
    if (drawn < EAGER_TRIALS)
      drawPlots(winner, plots);
    else
      whenNear(plots, () => drawPlots(winner, plots));
  });
}

const dataIn = (id) => JSON.parse(document.getElementById(id).textContent);
drawPage(dataIn("data"), dataIn("runs"));
