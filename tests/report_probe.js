// Appended to a report by test_report.c. It points at the page as a reader would, and then replaces
// the page with one "name: text" line for each thing that it saw.
const seen = [];
const note = (name, text) => seen.push(`${name}: ${String(text).replace(/\s+/g, " ")}`);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const sectionOf = (kernel) =>
    all("section").find((section) => section.querySelector("h2")?.firstChild.data === kernel);

// `right` and `down` move the pointer from the element's middle, in multiples of its size.
function hover(element, right = 0, down = 0) {
  element.scrollIntoView({block: "center"});
  const box = element.getBoundingClientRect();
  const clientX = box.left + box.width * (0.5 + right);
  const clientY = box.top + box.height * (0.5 + down);
  const target = document.elementFromPoint(clientX, clientY);
  target.dispatchEvent(new MouseEvent("mousemove", {clientX, clientY, bubbles: true}));
  const tip = document.getElementById("tip");
  const text = tip.hidden ? "nothing" : tip.innerText;
  target.closest("svg").dispatchEvent(new MouseEvent("mouseleave"));
  return tip.hidden ? text : "the tip stayed";
}

function choose(section, title, text) {
  const select = all("label", section).find((l) => l.firstChild.data === title).lastChild;
  select.selectedIndex = [...select.options].findIndex((option) => option.text === text);
  select.dispatchEvent(new Event("change"));
}

function probeCharts() {
  const map = sectionOf("map");
  for (const role of ["winner", "baseline", "occupancy"]) {
    note(`map ${role}`, hover(map.querySelector(`.heat .mark.${role}`)));
    note(`scatter ${role}`, hover(map.querySelector(`.scatter .mark.${role}`)));
  }
  note("map rejected", hover(map.querySelector(".heat .rejected")));
  note("map untried", hover(map.querySelector(".heat .cell"), -1));
  note("map counts", [".cell", ".rejected"].map((kind) => all(`.heat ${kind}`, map).length));

  note("map uncompared", [".heat .uncompared", ".ring"].map((s) => all(s, map).length));
  note("map facts", map.querySelector("p").textContent);

  const curve = sectionOf("curve");
  note("curve uncompared", all(".uncompared, .ring", curve).length);
  note("curve winner", hover(curve.querySelector(".line .mark.winner")));
  note("curve baseline", hover(curve.querySelector(".line .mark.baseline")));
  note("curve untried", hover(curve.querySelector(".line .untried")));

  const large = sectionOf("large");
  const shape = () => [all(".heat", large).length, all(".cell", large).length];
  note("large at first", shape());
  note("large folded", hover(large.querySelector(".heat .mark.winner")));
  choose(large, "Rows", "y_split");
  choose(large, "Panels", "variant");
  choose(large, "tile", "3");
  note("large sliced", shape());
  note("large slice", hover(large.querySelector(".cell")));
}

function probeNames() {
  const hostile = document.getElementById("winner-0");
  note("hostile title", hostile.querySelector("h2").firstChild.data);
  note("hostile tip", hover(hostile.querySelector(".heat .rejected")));
  note("hostile fault", document.querySelector("#faults td:last-child").textContent);
  note("injected", `${all("img, i").length} elements, ${window.injected}`);
}

// Red, green and blue weighted as the eye does; it must rise from each band to the next.
function probeColours() {
  const lightness = all(".legend > svg rect", sectionOf("map")).map((band) => {
    const [r, g, b] = getComputedStyle(band).fill.match(/\d+/g);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  });
  note(
      "lightness rises",
      lightness.length > 4 && lightness.every((l, i) => !i || l > lightness[i - 1] + 10));
}

try {
  note("summary", document.getElementById("summary").textContent);
  note("first", document.querySelector("main > :first-child")?.id);
  note("rows", all("#winners tbody tr").map((row) => row.innerText).join(" | "));
  note("runs", all(".run").map((run) => run.innerText).join(" | "));
  note("not a number", /NaN|undefined|Infinity/.test(document.querySelector("main").innerHTML));
  const count = (selector) => all(selector).length;
  const marked = all(".space").filter((space) => space.querySelector(".mark.winner")).length;
  note("sections, marked spaces, scatters", [count("h2"), marked, count(".scatter")]);
  note("requests", performance.getEntriesByType("resource").length);
  if (sectionOf("map")) [probeCharts, probeNames, probeColours].forEach((probe) => probe());
} catch (error) {
  note("probe failed", error.stack);
}
// The text of a script element is dumped as it is, without escapes.
const results = document.createElement("script");
results.type = "text/plain";
results.textContent = `\n${seen.join("\n")}\n`;
document.documentElement.replaceChildren(results);
