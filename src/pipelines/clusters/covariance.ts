// Estimates the second-moment matrix S of the assets' returns in the target hour. S is the sum of a common part, from
// the adjacent days, and a diagonal of idiosyncratic variances, from the adjacent hours.
import { sum } from "../../core/math.js";
import type { Day } from "./calendar.js";
import type { ClusterReturns } from "./input.js";
import type { MembershipSegment } from "./segment.js";

/** A day at a distance d of at most this many days has the weight `DAILY_DECAY` to the power d. */
const WINDOW_RADIUS = 7;
const DAILY_DECAY = 0.9;
/** Minimum idiosyncratic variance, as a fraction of the mean basket variance. */
const VARIANCE_FLOOR = 0.005;
/** An hour's weight is the inverse of its dispersion, which is floored at this fraction of the mean dispersion. */
const DISPERSION_FLOOR = 0.25;

/** S on one day, up to a factor. */
export interface SecondMoments {
  /** The common part projected on the segment's baskets: baskets × baskets, row-major. */
  readonly common: Float64Array;
  /** The diagonal, for each of the segment's assets. */
  readonly idiosyncratic: Float64Array;
}

/** Cross-sectional statistics for each hour of a day. An hour with no returns has weight 0. */
interface HourlyStatistics {
  readonly mean: number[];
  readonly variance: number[];
  readonly weight: number[];
}

/** One day's weighted sums of products of the baskets' hourly returns (the lower triangle), and their total weight. */
interface CrossProducts {
  readonly sums: Float64Array;
  readonly weight: number;
}

/** Estimates the baskets' second moments on the days of one component. */
export class CovarianceEstimator {
  private readonly hours: HourlyStatistics[];

  constructor(
    private readonly days: readonly Day[],
    private readonly returns: ClusterReturns,
  ) {
    const statistics = days.map((day) => computeCrossSection(day, returns));
    const dispersions = statistics.flatMap(({ variance }) => variance.filter((value) => value > 0).map(Math.sqrt));
    const minDispersion = dispersions.length ? (DISPERSION_FLOOR * sum(dispersions)) / dispersions.length : 1;
    const computeWeight = (value: number) => (value >= 0 ? 1 / Math.max(minDispersion, Math.sqrt(value)) : 0);
    this.hours = statistics.map(({ mean, variance }) => ({ mean, variance, weight: variance.map(computeWeight) }));
  }

  /** Returns a function from a day of `segment`, in ascending order, to S, or undefined if the window has no returns. */
  bindSegment(segment: MembershipSegment): (day: number) => SecondMoments | undefined {
    const n = segment.baskets.length;
    const cache = new Map<number, CrossProducts>();

    return (day) => {
      const moments = new Float64Array(n * n);
      let total = 0;
      for (const cachedDay of cache.keys()) if (cachedDay < day - WINDOW_RADIUS) cache.delete(cachedDay);
      for (let distance = 0, decay = 1; distance <= WINDOW_RADIUS; distance++, decay *= DAILY_DECAY) {
        for (const neighbor of distance ? [day - distance, day + distance] : [day]) {
          if (neighbor < 0 || neighbor >= this.days.length) continue;
          const { sums, weight } = cache.getOrInsertComputed(neighbor, () =>
            this.computeCrossProducts(segment, neighbor),
          );
          for (let i = 0, offset = 0; i < n; i++)
            for (let j = 0; j <= i; j++) moments[i * n + j] += decay * sums[offset++];
          total += decay * weight;
        }
      }
      let trace = 0;
      for (let i = 0; i < n; i++) trace += moments[i * n + i];
      if (!(trace > 0)) return undefined;

      for (let i = 0; i < n; i++) for (let j = 0; j < i; j++) moments[j * n + i] = moments[i * n + j];
      const idiosyncratic = this.computeIdiosyncraticVariances(segment, day).map(
        (variance) => total * variance + (VARIANCE_FLOOR * trace) / n,
      );
      return { common: moments, idiosyncratic };
    };
  }

  /** A missing return is imputed with its hour's cross-sectional mean. */
  private computeCrossProducts({ assets, baskets }: MembershipSegment, day: number): CrossProducts {
    const { hours, values } = this.returns;
    const { mean, weight } = this.hours[day];
    const sqrtWeights = weight.map(Math.sqrt);
    const filled = new Float64Array(assets.length * hours);
    for (let column = 0, offset = 0; column < assets.length; column++) {
      const row = this.days[day].rows.get(assets[column]) ?? -1;
      for (let hour = 0; hour < hours; hour++) {
        const value = row < 0 ? mean[hour] : values[row * hours + hour];
        filled[offset++] = sqrtWeights[hour] * (Number.isNaN(value) ? mean[hour] : value);
      }
    }
    const series = new Float64Array(baskets.length * hours);
    const sums = new Float64Array((baskets.length * (baskets.length + 1)) / 2);
    for (let i = 0, offset = 0; i < baskets.length; i++) {
      const { columns, weights } = baskets[i];
      for (let member = 0; member < columns.length; member++) {
        const memberWeight = weights[member];
        for (let from = columns[member] * hours, to = i * hours, end = to + hours; to < end;) {
          series[to++] += memberWeight * filled[from++];
        }
      }
      for (let j = 0; j <= i; j++) {
        let product = 0;
        for (let hour = 0; hour < hours; hour++) product += series[i * hours + hour] * series[j * hours + hour];
        sums[offset++] = product;
      }
    }
    return { sums, weight: sum(weight) };
  }

  /**
   * Each asset's mean squared deviation from the cross-sectional mean, over `day` and the next day,
   * weighting an hour by its distance to the power -1.5. A missing return contributes the hour's variance.
   */
  private computeIdiosyncraticVariances({ assets }: MembershipSegment, day: number): Float64Array {
    const { hours, values } = this.returns;
    const variances = new Float64Array(assets.length);
    let total = 0;
    for (let neighbor = day; neighbor <= day + 1 && neighbor < this.days.length; neighbor++) {
      const { mean, variance, weight } = this.hours[neighbor];
      const hourWeights = weight.map((value, hour) => {
        const distance = neighbor === day ? hours - hour : hour + 1;
        return value / (distance * Math.sqrt(distance));
      });
      total += sum(hourWeights);
      for (let column = 0; column < assets.length; column++) {
        const row = this.days[neighbor].rows.get(assets[column]) ?? -1;
        for (let hour = 0; hour < hours; hour++) {
          const deviation = row < 0 ? NaN : values[row * hours + hour] - mean[hour];
          if (hourWeights[hour])
            variances[column] += hourWeights[hour] * (Number.isNaN(deviation) ? variance[hour] : deviation * deviation);
        }
      }
    }
    return total ? variances.map((value) => value / total) : variances;
  }
}

/** Returns each hour's mean and variance. They are 0 and NaN for an hour with no returns. */
function computeCrossSection({ rows }: Day, { hours, values }: ClusterReturns): Omit<HourlyStatistics, "weight"> {
  const counts = new Float64Array(hours);
  const sums = new Float64Array(hours);
  const squares = new Float64Array(hours);
  for (const row of rows.values()) {
    for (let hour = 0; hour < hours; hour++) {
      const value = values[row * hours + hour];
      if (Number.isNaN(value)) continue;
      counts[hour]++;
      sums[hour] += value;
      squares[hour] += value * value;
    }
  }
  const mean = Array.from(sums, (total, hour) => total / (counts[hour] || 1));
  return { mean, variance: mean.map((value, hour) => Math.max(0, squares[hour] / counts[hour] - value * value)) };
}
