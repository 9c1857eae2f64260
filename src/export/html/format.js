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
