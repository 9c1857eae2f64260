"use strict";
// Times on the page are whole microseconds.

/** A length of time, with as many decimals as `step` calls for. */
function span(micros, step = micros / 100) {
  if (micros === null) return "–";
  if (micros === 0) return "0";
  const decimals = (unit) => Math.min(6, Math.max(0, Math.ceil(-Math.log10(step / unit) - 1e-9)));
  if (micros < 1e3) return `${Math.round(micros)} µs`;
  if (micros < 1e5) return `${(micros / 1e3).toFixed(decimals(1e3))} ms`;
  if (micros < 120e6) return `${(micros / 1e6).toFixed(decimals(1e6))} s`;
  const seconds = Number((micros / 1e6).toFixed(decimals(1e6)));
  const minutes = Math.floor(seconds / 60);
  const rest = seconds % 60 ? ` ${(seconds % 60).toFixed(decimals(1e6))} s` : "";
  return minutes < 60 ? `${minutes} min${rest}` : `${Math.floor(minutes / 60)} h ${minutes % 60} min${step < 60e6 ? rest : ""}`;
}

const count = (number) => number.toLocaleString("en");

/** Adds an element to another, with some text in it. */
function element(parent, name, text = "") {
  const child = parent.appendChild(document.createElement(name));
  child.textContent = text;
  return child;
}

/** Clears a canvas, fits it to its place on the page, and returns its pen. `pen.use` takes a colour of the style sheet. */
function freshPen(canvas, height) {
  const [pen, style, colours] = [canvas.getContext("2d"), getComputedStyle(canvas), {}];
  canvas.style.height = `${height}px`;
  [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, height * devicePixelRatio];
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  pen.use = (name, alpha = 1) => {
    pen.fillStyle = pen.strokeStyle = colours[name] ??= style.getPropertyValue(`--${name}`);
    pen.globalAlpha = alpha;
  };
  return pen;
}

/** Draws now, and again whenever the width or the colours change. */
function keepDrawn(canvas, draw) {
  new ResizeObserver(() => requestAnimationFrame(draw)).observe(canvas.parentElement);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
  draw();
}

/** Shows some lines beside a point of the chart that `tip` is in. */
function showTip(tip, lines, x, y) {
  tip.textContent = lines.join("\n");
  tip.hidden = false;
  tip.style.left = `${Math.max(0, Math.min(x + 12, tip.parentElement.clientWidth - tip.offsetWidth))}px`;
  tip.style.top = `${y + 16}px`;
}
