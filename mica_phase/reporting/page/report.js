"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const figures = new Map(data.figures.map((figure) => [figure.name, figure]));
const waiting = new Set(document.querySelectorAll("[data-figure]"));

function draw(element, figure) {
  const saving = { format: "svg", filename: figure.name };
  const buttons = [["toImage", "zoom2d", "pan2d", "resetScale2d"]];
  const options = { responsive: true, displaylogo: false, toImageButtonOptions: saving, modeBarButtons: buttons };
  return Plotly.react(element, figure.data, figure.layout, options);
}

function drawOnce(element) {
  if (waiting.delete(element)) draw(element, figures.get(element.dataset.figure));
}

// What is in view comes first, and the page stays usable while the rest is drawn.
function drawNext() {
  const distance = (element) => Math.abs(element.getBoundingClientRect().top - innerHeight / 2);
  if (!waiting.size) return void (document.body.dataset.state = "drawn");
  drawOnce([...waiting].reduce((nearest, other) => (distance(other) < distance(nearest) ? other : nearest)));
  setTimeout(drawNext);
}
drawNext();
addEventListener("beforeprint", () => [...waiting].forEach(drawOnce));

for (const select of document.querySelectorAll("select[data-run]")) {
  select.addEventListener("change", () => {
    const run = data.runs[select.dataset.run];
    const figure = document.getElementById("chosen" + select.dataset.run);
    figure.hidden = !select.value;
    if (figure.hidden) return;
    const values = run.values[select.value];
    figure.lastElementChild.textContent = select.selectedOptions[0].title;
    draw(figure.firstElementChild, {
      name: select.value,
      data: [{ x: run.edges, y: [...values, values.at(-1)], mode: "lines", line: { shape: "hv", width: 1.6 } }],
      layout: {
        height: 240,
        margin: { l: 60, r: 16, t: 12, b: 40 },
        xaxis: { title: { text: "instructions" }, exponentformat: "SI" },
        yaxis: { title: { text: select.value }, rangemode: "tozero" },
      },
    });
  });
}
