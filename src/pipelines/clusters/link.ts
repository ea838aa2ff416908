// Recovers the calendar and the assets of anonymous clusters. A chunk is one asset of one cluster, and a block is a
// week of it. Two equal blocks are the same asset in the same week. No label is read.
import { mixHash } from "../../core/serialization.js";
import { CLUSTER_DAYS, createDuplicateRowError, type ClusterReturns } from "./input.js";

export const WEEK_DAYS = 7;
const BLOCKS_PER_CHUNK = CLUSTER_DAYS / WEEK_DAYS;
/** Minimum count of finite nonzero values in a block. Constant or empty blocks would produce false matches. */
const MIN_NONZERO_VALUES = 24;

export interface ReturnsChunk {
  readonly cluster: number;
  /** The code of its asset's name within the cluster. */
  readonly member: number;
  /** Its row of returns for each day, or -1. */
  readonly rows: number[];
}

export interface LinkingSummary {
  clusters: number;
  chunks: number;
  /** Distinct assets. An asset that is in no cluster for a week is counted again when it reappears. */
  assets: number;
  /** Sets of clusters with a calendar in common, the largest first. Days of different ones cannot be compared. */
  components: { clusters: number; weeks: number }[];
  /** Weeks of a chunk that had too few nonzero returns to match. */
  skippedBlocks: number;
  /** Matches left out because they contradicted the calendar or would have merged two assets of one cluster. */
  conflicts: number;
}

export interface Links {
  readonly chunks: readonly ReturnsChunk[];
  /** The global asset id of each chunk. */
  readonly asset: readonly number[];
  /** The component of each cluster, and its start week relative to that component's start. */
  readonly component: readonly number[];
  readonly week: readonly number[];
  readonly summary: LinkingSummary;
}

/** Weighted union-find: each item stores its offset from its parent. */
class UnionFind {
  private readonly parent: Int32Array;
  private readonly offset: Int32Array;
  private readonly size: Int32Array;

  constructor(count: number) {
    this.parent = Int32Array.from({ length: count }, (_, item) => item);
    this.offset = new Int32Array(count);
    this.size = new Int32Array(count).fill(1);
  }

  findRoot(item: number): number {
    while (this.parent[item] !== item) item = this.parent[item];
    return item;
  }

  getOffset(item: number): number {
    let position = 0;
    for (; this.parent[item] !== item; item = this.parent[item]) position += this.offset[item];
    return position;
  }

  /** Unites the sets of `a` and `b` by size, so that the offset of `b` is that of `a` plus `gap`. */
  uniteSets(a: number, b: number, gap = 0): void {
    const first = this.findRoot(a);
    const second = this.findRoot(b);
    if (first === second) return;
    if (this.size[first] < this.size[second]) return this.uniteSets(b, a, -gap);
    this.offset[second] = this.getOffset(a) + gap - this.getOffset(b);
    this.parent[second] = first;
    this.size[first] += this.size[second];
  }
}

/** Links the chunks, comparing returns exactly or after rounding them to `decimals` decimal places. */
export function linkChunks(returns: ClusterReturns, decimals?: number): Links {
  const chunks = findChunks(returns);
  const { matches, skippedBlocks } = matchBlocks(chunks, returns, decimals);
  const clusters = returns.cluster.keys.length;
  const assets = new UnionFind(chunks.length);
  const calendar = new UnionFind(clusters);
  const clusterSets = chunks.map(({ cluster }) => new Set([cluster]));
  let conflicts = 0;
  for (const [first, second] of matches) {
    const a = Math.floor(first / BLOCKS_PER_CHUNK);
    const b = Math.floor(second / BLOCKS_PER_CHUNK);
    const from = chunks[a].cluster;
    const to = chunks[b].cluster;
    const gap = (first % BLOCKS_PER_CHUNK) - (second % BLOCKS_PER_CHUNK);
    const [smaller, larger] = [a, b]
      .map((chunk) => clusterSets[assets.findRoot(chunk)])
      .sort((x, y) => x.size - y.size);
    const isInconsistent =
      calendar.findRoot(from) === calendar.findRoot(to) && calendar.getOffset(to) - calendar.getOffset(from) !== gap;
    if (isInconsistent || (smaller !== larger && [...smaller].some((cluster) => larger.has(cluster)))) {
      conflicts++;
      continue;
    }
    calendar.uniteSets(from, to, gap);
    assets.uniteSets(a, b);
    if (smaller !== larger) for (const cluster of smaller) larger.add(cluster);
    clusterSets[assets.findRoot(a)] = larger;
  }

  const ids = new Map<number, number>();
  const asset = chunks.map((_, chunk) => ids.getOrInsert(assets.findRoot(chunk), ids.size));
  const { component, week, components } = assignComponents(calendar, returns);
  const summary = { clusters, chunks: chunks.length, assets: ids.size, components, skippedBlocks, conflicts };
  return { chunks, asset, component, week, summary };
}

/** Sorted by cluster and member, so that nothing depends on the order of the rows. */
function findChunks(returns: ClusterReturns): ReturnsChunk[] {
  const { cluster, asset, time } = returns;
  const chunkByKey = new Map<number, ReturnsChunk>();
  for (let row = 0; row < time.length; row++) {
    const key = cluster.codes[row] * asset.keys.length + asset.codes[row];
    let chunk = chunkByKey.get(key);
    if (!chunk) {
      chunk = { cluster: cluster.codes[row], member: asset.codes[row], rows: Array<number>(CLUSTER_DAYS).fill(-1) };
      chunkByKey.set(key, chunk);
    }
    if (chunk.rows[time[row]] >= 0) throw createDuplicateRowError(returns, row);
    chunk.rows[time[row]] = row;
  }
  return [...chunkByKey.values()].sort((a, b) => a.cluster - b.cluster || a.member - b.member);
}

/** Writes a block to `out` so that equal values have equal bits, and returns the count of finite nonzero values. */
function readBlock(
  chunks: readonly ReturnsChunk[],
  block: number,
  { values, hours }: ClusterReturns,
  scale: number,
  out: Float64Array,
) {
  const { rows } = chunks[Math.floor(block / BLOCKS_PER_CHUNK)];
  let nonzeroCount = 0;
  out.fill(Infinity);
  for (let day = 0; day < WEEK_DAYS; day++) {
    const row = rows[(block % BLOCKS_PER_CHUNK) * WEEK_DAYS + day];
    if (row < 0) continue;
    for (let from = row * hours, offset = day * hours, end = from + hours; from < end; from++, offset++) {
      const value = scale ? Math.round(values[from] * scale) : values[from];
      if (Math.abs(value) > 0) {
        out[offset] = value;
        nonzeroCount++;
      } else if (value === 0) out[offset] = 0;
    }
  }
  return nonzeroCount;
}

/** Pairs each block with the first that equals it. Block b of chunk c is number c * BLOCKS + b. */
function matchBlocks(chunks: readonly ReturnsChunk[], returns: ClusterReturns, decimals?: number) {
  const { hours } = returns;
  const scale = decimals === undefined ? 0 : Number(`1e${decimals}`);
  const loadBlock = (block: number, out: Float64Array) => readBlock(chunks, block, returns, scale, out);
  const current = new Float64Array(WEEK_DAYS * hours);
  const other = new Float64Array(WEEK_DAYS * hours);
  const words = new Int32Array(current.buffer);
  const blocksByHash = new Map<number, number[]>();
  const matches: [number, number][] = [];
  let skippedBlocks = 0;
  for (let block = 0; block < chunks.length * BLOCKS_PER_CHUNK; block++) {
    if (loadBlock(block, current) < MIN_NONZERO_VALUES) {
      skippedBlocks++;
      continue;
    }
    const candidates = blocksByHash.getOrInsertComputed(hashWords(words), () => []);
    const match = candidates.find((candidate) => loadBlock(candidate, other) && areEqual(current, other));
    if (match === undefined) candidates.push(block);
    else matches.push([match, block]);
  }
  return { matches, skippedBlocks };
}

function hashWords(words: Int32Array): number {
  let hash = 0;
  for (let i = 0; i < words.length; i += 2) hash = mixHash(hash, mixHash(words[i], 0) + words[i + 1]);
  return hash;
}

function areEqual(a: Float64Array, b: Float64Array): boolean {
  for (let i = 0; i < a.length; i++) if (a[i] !== b[i]) return false;
  return true;
}

/** Numbers the components, the largest first, and starts each at week 0. */
function assignComponents(calendar: UnionFind, { cluster }: ClusterReturns) {
  const groups = Map.groupBy(cluster.keys.keys(), (code) => calendar.findRoot(code));
  const component = cluster.keys.map(() => 0);
  const week = cluster.keys.map((_, code) => calendar.getOffset(code));
  const components = [...groups.values()]
    .sort((a, b) => b.length - a.length)
    .map((members, index) => {
      const earliest = members.reduce((min, code) => Math.min(min, week[code]), Infinity);
      let weeks = 0;
      for (const code of members) {
        component[code] = index;
        week[code] -= earliest;
        weeks = Math.max(weeks, week[code] + BLOCKS_PER_CHUNK);
      }
      return { clusters: members.length, weeks };
    });
  return { component, week, components };
}
