/**
 * For each query, writes the mean of the f32 rows of `values` that its first `neighborCount` neighbors index. With
 * `includesSpread`, it also writes their minimum, maximum and population standard deviation, `stride` bytes apart. NaN
 * is skipped, and -1 terminates a list. Each output needs 3 values of padding.
 */
export function aggregateNeighbors(
  values: usize,
  width: i32,
  neighbors: usize,
  listLength: i32,
  neighborCount: i32,
  queryCount: i32,
  includesSpread: bool,
  out: usize,
  stride: usize,
): void {
  const rowBytes = (<usize>width) << 2;
  for (let q = 0; q < queryCount; q++, neighbors += listLength << 2, out += rowBytes) {
    let end = neighbors;
    while (end < neighbors + (neighborCount << 2) && load<i32>(end) >= 0) end += 4;
    for (let column: usize = 0; column < rowBytes; column += 16) {
      let sum = f32x4.splat(0);
      let validCounts = sum;
      for (let entry = neighbors; entry < end; entry += 4) {
        const value = v128.load(values + <usize>load<i32>(entry) * rowBytes + column);
        const isValid = f32x4.eq(value, value);
        sum = f32x4.add(sum, v128.and(value, isValid));
        validCounts = i32x4.sub(validCounts, isValid);
      }
      const divisor = f32x4.convert_i32x4_s(validCounts);
      const mean = f32x4.div(sum, divisor);
      v128.store(out + column, mean);
      if (!includesSpread) continue;

      // pmin and pmax return their first operand if the second is NaN, and `mean` lies between the two results.
      let minimum = mean;
      let maximum = mean;
      let squareSum = f32x4.splat(0);
      for (let entry = neighbors; entry < end; entry += 4) {
        const value = v128.load(values + <usize>load<i32>(entry) * rowBytes + column);
        const deviation = v128.and(f32x4.sub(value, mean), f32x4.eq(value, value));
        minimum = f32x4.pmin(minimum, value);
        maximum = f32x4.pmax(maximum, value);
        squareSum = f32x4.add(squareSum, f32x4.mul(deviation, deviation));
      }
      v128.store(out + stride + column, minimum);
      v128.store(out + 2 * stride + column, maximum);
      v128.store(out + 3 * stride + column, f32x4.sqrt(f32x4.div(squareSum, divisor)));
    }
  }
}
