"""The TA-Lib call for each indicator, by its feature expression. `b` holds one asset's columns."""

import talib

INDICATORS = {
    "ema(close, 20)": lambda b: talib.EMA(b["close"], 20),
    "mean(close, 20)": lambda b: talib.SMA(b["close"], 20),
    "wma(close, 20)": lambda b: talib.WMA(b["close"], 20),
    "slope(close, 20)": lambda b: talib.LINEARREG_SLOPE(b["close"], 20),
    "rsi(close, 14)": lambda b: talib.RSI(b["close"], 14),
    "macd(close, 12, 26)": lambda b: talib.MACD(b["close"], 12, 26, 9)[0],
    "macdSignal(close, 12, 26, 9)": lambda b: talib.MACD(b["close"], 12, 26, 9)[1],
    "bollingerUpper(close, 20, 2)": lambda b: talib.BBANDS(b["close"], 20, 2, 2)[0],
    "bollingerLower(close, 20, 2)": lambda b: talib.BBANDS(b["close"], 20, 2, 2)[2],
    "atr(14)": lambda b: talib.ATR(b["high"], b["low"], b["close"], 14),
    "adx(14)": lambda b: talib.ADX(b["high"], b["low"], b["close"], 14),
    "plusDi(14)": lambda b: talib.PLUS_DI(b["high"], b["low"], b["close"], 14),
    "minusDi(14)": lambda b: talib.MINUS_DI(b["high"], b["low"], b["close"], 14),
    "stochasticK(14)": lambda b: talib.STOCHF(b["high"], b["low"], b["close"], 14, 1)[0],
    "williamsR(14)": lambda b: talib.WILLR(b["high"], b["low"], b["close"], 14),
    "cci(20)": lambda b: talib.CCI(b["high"], b["low"], b["close"], 20),
    "mfi(14)": lambda b: talib.MFI(b["high"], b["low"], b["close"], b["volume"], 14),
    "aroonUp(14)": lambda b: talib.AROON(b["high"], b["low"], 14)[1],
    "aroonDown(14)": lambda b: talib.AROON(b["high"], b["low"], 14)[0],
    "obv()": lambda b: talib.OBV(b["close"], b["volume"]),
}
