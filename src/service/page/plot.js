// Figures over time.

import { useLayoutEffect, useRef } from 'preact/hooks';
import uPlot from 'uplot';
import { useStream } from './live.js';
import { html } from './parts.js';

/** @typedef {{label: string, tone: string, values: (?number)[]}} Line */

const WHOLE_STEPS = [1, 10, 100, 1000, 10_000, 100_000].flatMap((power) => [power, 2 * power, 5 * power]);

/**
 * @param {HTMLElement} place
 * @param {Line[]} lines
 * @param {number} height
 */
function makePlot(place, lines, height) {
  const colour = (/** @type {string} */ name) => () => getComputedStyle(place).getPropertyValue(`--${name}`);
  const axis = {
    stroke: colour('quiet'),
    grid: { stroke: colour('line'), width: 1 },
    ticks: { show: false },
    font: '11px system-ui',
  };
  return new uPlot(
    {
      width: place.clientWidth,
      height,
      legend: { show: false },
      cursor: { show: false },
      scales: { y: { range: (_, _least, most) => [0, Math.max(most * 1.1, 1)] } },
      axes: [
        {
          ...axis,
          size: 24,
          space: 70,
          values: [
            [60, '{HH}:{mm}'],
            [1, '{HH}:{mm}:{ss}'],
          ],
        },
        { ...axis, size: 48, space: 22, incrs: WHOLE_STEPS },
      ],
      series: [
        {},
        ...lines.map(({ tone }, index) => ({
          stroke: colour(tone),
          width: 2,
          dash: [[], [], [4, 4]][index],
          points: { show: false },
        })),
      ],
    },
    [[], ...lines.map(() => [])],
    place,
  );
}

/**
 * @param {{title: import('./parts.js').Content, times: number[], lines: Line[], height?: number, unit?: string, isPast?: boolean}} props
 *   Its key has each line's last value or, for a time that is past, its highest.
 */
export function Plot({ title, times, lines, height = 110, unit = '', isPast = false }) {
  const place = useRef(/** @type {HTMLElement} */ (document.body));
  const plot = useRef(/** @type {?uPlot} */ (null));
  useLayoutEffect(() => {
    const made = (plot.current = makePlot(place.current, lines, height));
    const watcher = new ResizeObserver(() => made.setSize({ width: place.current.clientWidth, height }));
    const scheme = matchMedia('(prefers-color-scheme: dark)');
    watcher.observe(place.current);
    scheme.onchange = () => made.redraw(false);
    return () => {
      scheme.onchange = null;
      watcher.disconnect();
      made.destroy();
    };
  }, []);
  useLayoutEffect(() => {
    const last = (times.at(-1) ?? Date.now()) / 1000;
    plot.current?.setData([times.map((time) => time / 1000), ...lines.map(({ values }) => values)], false);
    const leastSeconds = isPast ? 1 : 30;
    plot.current?.setScale('x', { min: Math.min((times[0] ?? Infinity) / 1000, last - leastSeconds), max: last });
  }, [times.at(-1)]);
  const figureOf = (/** @type {Line['values']} */ values) => (isPast ? Math.max(...values.map(Number)) : values.at(-1));
  return html`<figure>
    <figcaption><h3>${title}</h3>${lines.map(
      ({ label, tone, values }) =>
        html`<span class="key ${tone}">${label} ${isPast && 'up to '}<b>${figureOf(values)?.toLocaleString() ?? '–'}${unit}</b></span>`,
    )}</figcaption>
    <div class="plot" ref=${place} aria-hidden="true"></div>
  </figure>`;
}

const megabytesIn = (/** @type {number} */ bytes) => Math.round(bytes / 2 ** 20);

/** @param {{of: string}} props The path of a server or a node. */
export function Load({ of }) {
  /** @type {{items: import('./shapes.js').Tick[], problem: string}} */
  const { items: ticks, problem } = useStream(`${of}/resources?follow=true`, 100);
  const times = ticks.map(({ at }) => at);
  const cap = ticks.at(-1)?.memory?.cap;
  return html`${problem && html`<p class="error">The plots are not updated. ${problem}</p>`}<div class="plots">
    <${Plot} title="CPU" unit=" %" height=${80} times=${times} lines=${[{ label: '', tone: 'accent', values: ticks.map(({ cpu }) => cpu?.average ?? null) }]} />
    <${Plot} title="Memory" unit=${cap ? ` of ${megabytesIn(cap).toLocaleString()} MB` : ' MB'} height=${80} times=${times}
      lines=${[{ label: '', tone: 'accent', values: ticks.map(({ memory }) => memory && megabytesIn(memory.used)) }]} />
  </div>`;
}
