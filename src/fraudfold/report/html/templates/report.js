"use strict";
(() => {
  const { charts, slider } = JSON.parse(document.getElementById("payload").textContent);
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const chartOf = (plot) => charts[decodeURIComponent(plot.dataset.chart)];
  const plots = all(".plot");
  const widths = new Map();
  const zooms = new Map();
  // On a touch screen, dragging has to scroll the page.
  const dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom";
  document.body.classList.toggle("zoomable", Boolean(dragmode));
  const unzoomOf = (plot) => plot.parentNode.querySelector(".unzoom");

  function draw(plot) {
    const { data, layout } = structuredClone(chartOf(plot));
    const width = plot.clientWidth;
    const first = !widths.has(plot);
    widths.set(plot, width);
    for (const [name, range] of Object.entries(zooms.get(plot) ?? {})) narrow(layout[name], range);
    unzoomOf(plot).hidden = !zooms.has(plot);
    const config = { displayModeBar: false, showTips: false, doubleClick: false };
    Plotly.react(plot, data, { ...layout, width, dragmode, showlegend: false }, config);
    if (first) followZoom(plot);
  }

  function narrow(axis, range) {
    axis.range = [...range];
    if (axis.type !== "log") return;
    // A zoom can fall between the round ticks. Asked for more than a few, Plotly crowds in every digit.
    const seen = axis.tickvals.map(Math.log10).filter((tick) => range[0] <= tick && tick <= range[1]);
    if (seen.length < 3) Object.assign(axis, { tickmode: "auto", nticks: 3 });
  }

  // Each drawing starts from the stored layout, so the zoom is kept here.
  function followZoom(plot) {
    plot.on("plotly_relayout", (changes) => {
      for (const name of ["xaxis", "yaxis"]) {
        if (!Object.keys(changes).some((key) => key.startsWith(`${name}.range`))) continue;
        zooms.set(plot, { ...zooms.get(plot), [name]: [...plot.layout[name].range] });
      }
      draw(plot);
    });
    const unzoom = () => zooms.delete(plot) && draw(plot);
    plot.on("plotly_doubleclick", unzoom);
    unzoomOf(plot).addEventListener("click", unzoom);
  }

  const fit = (plot) => plot.clientWidth && widths.get(plot) !== plot.clientWidth && draw(plot);

  // Charts are drawn as they come near, so that the page opens at once however many it has.
  const resized = new ResizeObserver((entries) => entries.forEach(({ target }) => fit(target)));
  const near = new IntersectionObserver(
    (entries) => entries.forEach(({ isIntersecting, target }) => isIntersecting && resized.observe(target)),
    { rootMargin: "400px" },
  );
  plots.forEach((plot) => near.observe(plot));

  // No script runs once the paper is laid out, so the page takes the paper's width beforehand.
  addEventListener("beforeprint", () => {
    document.body.classList.add("paper");
    plots.forEach(fit);
  });
  addEventListener("afterprint", () => {
    document.body.classList.remove("paper");
    // The observer never saw the paper's width, so it has no change to report.
    plots.forEach(fit);
  });

  for (const button of all(".key button")) {
    button.addEventListener("click", () => {
      const visible = button.getAttribute("aria-pressed") === "false";
      button.setAttribute("aria-pressed", visible);
      for (const plot of all(".plot", button.closest("[data-keyed]"))) {
        for (const trace of chartOf(plot).data) {
          if (trace.legendgroup === button.dataset.series) trace.visible = visible;
        }
        draw(plot);
      }
    });
  }

  // In a notebook's frame, following a link to a section would load the notebook into the frame.
  for (const link of all('a[href^="#"]')) {
    link.addEventListener("click", (event) => {
      if (window === top) return;
      event.preventDefault();
      document.querySelector(link.getAttribute("href")).scrollIntoView();
    });
  }

  if (!slider) return;
  const input = document.getElementById("slider");
  const reset = document.getElementById("reset");
  const tradeoff = document.querySelector('[data-chart="thresholds"]');

  function show() {
    const stop = slider.stops[input.valueAsNumber];
    for (const cell of all("[data-reading]")) cell.textContent = stop.text[cell.dataset.reading];
    const { threshold, tp, fp } = stop.text;
    input.setAttribute("aria-valuetext", `${threshold}: ${tp} frauds caught, ${fp} false alerts`);
    reset.disabled = input.valueAsNumber === slider.start;
    if (!tradeoff) return;
    Object.assign(chartOf(tradeoff).data.at(-1), { x: stop.y.map(() => stop.x || null), y: stop.y });
    if (widths.has(tradeoff)) draw(tradeoff);
  }

  input.disabled = false;
  input.addEventListener("input", show);
  reset.addEventListener("click", () => {
    input.value = slider.start;
    input.focus();
    show();
  });
  show();
})();
