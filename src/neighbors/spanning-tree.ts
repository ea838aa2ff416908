import type { Floats } from "../data/column.js";

function computeSquaredDistance(rows: Floats, cols: number, a: number, b: number): number {
  let total = 0;
  for (let j = 0, aOffset = a * cols, bOffset = b * cols; j < cols; j++) {
    const difference = rows[aOffset + j] - rows[bOffset + j];
    total += difference * difference;
  }
  return total;
}

/**
 * Returns each row's position, from -1 to 1, along the diameter (the longest path) of the Euclidean minimum spanning
 * tree. For samples of a random walk, the diameter approximates their time order.
 */
export function projectOntoTreeDiameter(rows: Floats, cols: number): Float64Array {
  const count = rows.length / cols;
  const adjacency = Array.from({ length: count }, (): number[] => []);
  const nearest = new Float64Array(count).fill(Infinity);
  const parent = new Int32Array(count);
  const isInTree = new Uint8Array(count);
  // Prim's algorithm.
  for (let added = 1, last = 0; added < count; added++) {
    isInTree[last] = 1;
    let next = -1;
    for (let row = 0; row < count; row++) {
      if (isInTree[row]) continue;
      const distance = computeSquaredDistance(rows, cols, last, row);
      if (distance < nearest[row]) {
        nearest[row] = distance;
        parent[row] = last;
      }
      if (next < 0 || nearest[row] < nearest[next]) next = row;
    }
    adjacency[next].push(parent[next]);
    adjacency[parent[next]].push(next);
    last = next;
  }

  const searchBreadthFirst = (root: number) => {
    const depths = new Float64Array(count).fill(-1);
    const queue = [root];
    depths[root] = 0;
    for (const row of queue) {
      for (const other of adjacency[row]) {
        if (depths[other] >= 0) continue;
        depths[other] = depths[row] + 1;
        queue.push(other);
      }
    }
    return { depths, farthest: queue.at(-1)! };
  };
  const forward = searchBreadthFirst(searchBreadthFirst(0).farthest);
  const backward = searchBreadthFirst(forward.farthest);
  return forward.depths.map((depth, row) => (depth - backward.depths[row]) / forward.depths[forward.farthest] || 0);
}
