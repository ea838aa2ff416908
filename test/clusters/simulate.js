// Simulated clusters, with the ground truth: a market factor, sectors, and assets of unequal volatility.
import * as assert from "uvu/assert";
import { Random } from "../../dist/core/random.js";

export const HOURS = Array.from({ length: 23 }, (_, hour) => `ret_${hour + 1}`);
export const START = Date.UTC(2024, 0, 1);

/** Cluster c starts in week c mod (weeks - 2). The last 30% have no labels. */
export function simulateClusters({ clusters = 60, weeks = 8, assets = 20, members = [4, 9], seed = 1 } = {}) {
  const random = new Random(seed);
  const simulateShocks = (size) => Float64Array.from({ length: weeks * 168 }, () => size * random.nextNormal());
  const [market, ...sectors] = [0.005, 0.003, 0.003, 0.003].map(simulateShocks);
  const series = Array.from({ length: assets }, (_, asset) => {
    const beta = 0.5 + random.nextUniform();
    const idiosyncratic = simulateShocks(0.001 + 0.008 * random.nextUniform() ** 3);
    return idiosyncratic.map(
      (value, hour) => Math.round(1e8 * (beta * market[hour] + sectors[asset % 3][hour] + value)) / 1e8,
    );
  });

  const returns = Object.fromEntries(["cluster", "day", "asset", ...HOURS].map((name) => [name, []]));
  const labels = { sample_id: [], target: [] };
  const truth = { week: [], members: [], target: [], series };
  for (let cluster = 0; cluster < clusters; cluster++) {
    const week = cluster % (weeks - 2);
    const memberAssets = random
      .shuffle([...series.keys()])
      .slice(0, members[0] + random.nextInteger(members[1] - members[0] + 1));
    truth.week.push(week);
    truth.members.push(memberAssets);
    for (let day = 0; day < 21; day++) {
      const first = 24 * (7 * week + day);
      memberAssets.forEach((asset, k) => {
        returns.cluster.push(cluster);
        returns.day.push(day);
        returns.asset.push(k);
        HOURS.forEach((name, hour) => returns[name].push(series[asset][first + hour]));
      });
      truth.target.push(memberAssets.reduce((sum, asset) => sum + series[asset][first + 23], 0) / memberAssets.length);
      if (cluster >= Math.round(0.7 * clusters)) continue;
      labels.sample_id.push(21 * cluster + day);
      labels.target.push(truth.target.at(-1));
    }
  }
  return { returns, labels, truth };
}

/** The RMSE of a result's estimates, given every sample's target by its id. */
export function scoreEstimates({ estimates: { cluster, day, estimate } }, targets) {
  const squares = estimate.reduce((sum, value, k) => sum + (value - targets[21 * cluster[k] + day[k]]) ** 2, 0);
  return Math.sqrt(squares / estimate.length);
}

/** Asserts that weeks are correct up to a shift in each component, and that no id maps to two assets. */
export function assertLinked({ links }, { week, members }) {
  const shifts = new Map();
  const identities = new Map();
  const assertConsistent = (map, key, value) => assert.is(value, map.getOrInsert(key, value));
  links.cluster.forEach((cluster, k) => {
    assertConsistent(shifts, links.component[k], week[cluster] - links.week[k]);
    assertConsistent(identities, links.id[k], members[cluster][links.asset[k]]);
  });
}

export function toCsv(table) {
  const columns = Object.values(table);
  return `${[Object.keys(table), ...columns[0].map((_, row) => columns.map((column) => column[row]))].join("\n")}\n`;
}
