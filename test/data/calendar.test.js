import { test } from "../support/uvu.js";
import * as assert from "uvu/assert";
import { Random } from "../../dist/core/random.js";
import { measureSpacing } from "../../dist/data/interval.js";
import { countMissingBars, inferCalendar, validateBarTime } from "../../dist/data/quality/index.js";
import { assertThrows } from "../support/assert.js";

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

/** Returns the bar times of weekday `sessions` in `timeZone`. A session is its first local minute and its end. */
function createSessionTimes(firstDate, dayCount, timeZone, sessions, interval, holidays = []) {
  const dates = Array.from({ length: dayCount }, (_, days) => Temporal.PlainDate.from(firstDate).add({ days }));
  return dates
    .filter((date) => date.dayOfWeek <= 5 && !holidays.includes(date.toString()))
    .flatMap((date) => {
      const midnight = date.toZonedDateTime(timeZone).epochMilliseconds;
      return sessions.flatMap(([start, end]) =>
        Array.from(
          { length: Math.ceil(((end - start) * MINUTE) / interval) },
          (_, k) => midnight + start * MINUTE + k * interval,
        ),
      );
    });
}

const createCalendar = (times, interval) => inferCalendar({ times: Float64Array.from(times), interval });
const validateBarTimes = (calendar, times) =>
  times.slice(1).forEach((time, k) => validateBarTime(calendar, times[k], time));

test("a calendar from three winter weeks accepts a year of closures, holidays and clock changes, and no outage", () => {
  const holidays = ["2025-04-18", "2025-04-21", "2025-07-04", "2025-12-25"];
  for (const [timeZone, sessions, interval] of [
    ["America/New_York", [[570, 960]], 5 * MINUTE],
    ["America/New_York", [[570, 960]], HOUR],
    ["America/New_York", [[0, 1440]], HOUR],
    ["Europe/Berlin", [[0, 1]], DAY],
    [
      "Asia/Shanghai",
      [
        [570, 690],
        [780, 900],
      ],
      HOUR,
    ],
  ]) {
    const calendar = createCalendar(createSessionTimes("2025-01-06", 21, timeZone, sessions, interval), interval);
    const times = createSessionTimes("2025-01-27", 365, timeZone, sessions, interval, holidays);
    validateBarTimes(calendar, times);
    for (const gap of [7 * DAY, 364 * DAY])
      assertThrows(() => validateBarTime(calendar, times[0], times[0] + gap), "BAR_GAP");
    assertThrows(
      () => validateBarTime(calendar, times[0], times[0] + interval - 1 - (interval === DAY) * HOUR),
      "INTERVAL_MISMATCH",
    );
    if (interval === DAY) continue;
    for (let index = 1; index < 200; index++) {
      if (times[index + 2] - times[index] !== 2 * interval) continue;
      assertThrows(() => validateBarTime(calendar, times[index], times[index + 2]), "BAR_GAP");
    }
  }
});

test("outages at random times are not closures", () => {
  for (let seed = 1; seed <= 30; seed++) {
    const random = new Random(seed);
    const interval = [MINUTE, HOUR, DAY][seed % 3];
    const times = Array.from({ length: 4032 }, (_, step) => Date.UTC(2010, 0, 1) + step * interval);
    for (let outage = 0; outage < 5; outage++) times.splice(1 + random.nextInteger(3000), 1 + random.nextInteger(60));
    const calendar = createCalendar(times, interval);
    assert.equal(calendar, { interval, closures: [], maxIdleGap: interval });
    assert.is(countMissingBars(calendar, times[0], times[0] + 10 * interval), 9);
  }
});

test("a short daily closure admits no holiday", () => {
  const times = Array.from({ length: 2880 }, (_, step) => Date.UTC(2025, 0, 1) + step * 5 * MINUTE);
  const openTimes = times.filter((time) => time % DAY >= 30 * MINUTE);
  const calendar = createCalendar(openTimes, 5 * MINUTE);
  validateBarTimes(calendar, openTimes);
  assertThrows(() => validateBarTime(calendar, openTimes[0], openTimes[0] + DAY), "BAR_GAP");
});

test("a thinly traded market may skip bars, but not days", () => {
  const random = new Random(1);
  const times = Array.from({ length: 20_000 }, (_, step) => Date.UTC(2025, 0, 1) + step * MINUTE).filter(
    () => random.nextUniform() < 0.4,
  );
  const calendar = createCalendar(times.slice(0, 4000), MINUTE);
  validateBarTimes(calendar, times);
  assertThrows(() => validateBarTime(calendar, times[0], times[0] + DAY), "BAR_GAP");
});

test("months follow each other, and a missing one is a gap", () => {
  const times = Float64Array.from({ length: 120 }, (_, month) => Date.UTC(2010, month, 1));
  const calendar = createCalendar(times, measureSpacing(times).interval);
  validateBarTimes(calendar, times);
  for (let month = 0; month < 12; month++) {
    assertThrows(() => validateBarTime(calendar, times[month], times[month + 2]), "BAR_GAP", /skips 1 interval/);
    assertThrows(() => validateBarTime(calendar, times[month], times[month] + 14 * DAY), "INTERVAL_MISMATCH");
  }
});

test.run();
