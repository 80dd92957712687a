"""A Kalman filter for boxes, whose noise levels are learnt from the fish that it follows.

A box is four channels: its centre's x and y, and the logarithms of its width and height. Each has a
value and a rate that fades and is renewed at random. Variances are in body lengths, so near and far
fish share them. A belief is an array of (..., field, channel), so that a school is one array.
"""

import numpy as np

from edge_app.arrays import Array

VALUE, LENGTH_PX, _RATE, _VALUE_VAR, _COVARIANCE, _RATE_VAR, _UNREST, _LAST_ERROR = range(8)
PLACE, SIZE = slice(0, 2), slice(2, 4)

_TAIL_DEGREES = 4.0
"""Of Student's t: fish dart, so large errors are far more common than a Gaussian allows."""
_SURPRISE_SHARE, _BOTH_SURPRISE_SHARE = 0.12, 0.01
_LENGTH_MEMORY_S = 3.0
"""A fish that turns to the camera has a small box, and is still as fast as its length allows."""
_UNREST_GAIN, _UNREST_KEPT = 0.175, 0.925
_FIRST_MATCHES, _REMEMBERED_MATCHES = 3.0, 200.0
"""What the first guess, and at most all that has been learnt, weigh against new matches."""
_LEAST_SCALE = 0.02
_JITTER_VAR_RANGE = (0.004**2, 0.3**2)
_RATE_VAR_RANGE = (0.03**2, 100.0**2)
_PERSISTENCE_RANGE_S = (0.05, 20.0)
_MAX_LOG_GROWTH = 1.0


def channels(boxes: Array) -> Array:
    sizes = np.maximum(boxes[..., 2:], 1e-6)
    return np.concatenate([boxes[..., :2] + sizes / 2, np.log(sizes)], axis=-1)


def diagonals_px(values: Array) -> Array:
    diagonals: Array = np.hypot(np.exp(values[..., 2]), np.exp(values[..., 3]))
    return diagonals


class Motion:
    def __init__(self) -> None:
        self._jitter_var = np.full(4, 0.03**2)
        self._rate_var = np.array([1.5, 1.5, 0.5, 0.5]) ** 2
        self._persistence_s = np.array([1.5, 1.5, 0.3, 0.3])
        self._matches = _FIRST_MATCHES

    def begin(self, values: Array) -> Array:
        beliefs = np.zeros((*values.shape[:-1], 8, 4))
        beliefs[..., VALUE, :], beliefs[..., _UNREST, :] = values, 1.0
        beliefs[..., LENGTH_PX, :] = diagonals_px(values)[..., None]
        beliefs[..., _VALUE_VAR, :], beliefs[..., _RATE_VAR, :] = self._jitter_var, self._rate_var
        return beliefs

    def predict(self, beliefs: Array, elapsed_s: Array) -> Array:
        _, _, rate, value_var, covariance, rate_var, _, _ = _fields(beliefs)
        spans = elapsed_s[..., None] / self._persistence_s
        lost = -np.expm1(-spans)
        kept, glide_s = 1 - lost, lost * self._persistence_s
        renewal = self._rate_var * self._persistence_s
        glide = rate * glide_s
        glide[..., SIZE] = _MAX_LOG_GROWTH * np.tanh(glide[..., SIZE] / _MAX_LOG_GROWTH)
        ahead = beliefs.copy()
        ahead[..., VALUE, :] += glide
        ahead[..., LENGTH_PX, :] *= np.exp(np.minimum(elapsed_s, 1) / -_LENGTH_MEMORY_S)[..., None]
        ahead[..., _RATE, :] *= kept
        ahead[..., _VALUE_VAR, :] = (
            value_var
            + glide_s * (2 * covariance + glide_s * rate_var)
            + renewal * self._persistence_s * (2 * (spans - lost) - lost**2)
        )
        ahead[..., _COVARIANCE, :] = kept * (covariance + glide_s * rate_var) + renewal * lost**2
        ahead[..., _RATE_VAR, :] = self._rate_var + kept**2 * (rate_var - self._rate_var)
        return _lengthened(ahead)

    def spreads(self, ahead: Array) -> Array:
        """How far from its prediction a box usually is, in the channels' own units."""
        sizes_px = np.exp(ahead[..., VALUE, SIZE])
        # Fish swim along their length, so a sideways jump counts for more.
        extents_px = (sizes_px + ahead[..., LENGTH_PX, SIZE]) / 2
        units = np.concatenate([extents_px, np.sqrt(extents_px / sizes_px)], axis=-1)
        variances = (ahead[..., _VALUE_VAR, :] + self._jitter_var) * ahead[..., _UNREST, :]
        spreads: Array = np.sqrt(variances) * units
        return spreads

    def correct(self, ahead: Array, values: Array) -> Array:
        value, _, _, value_var, covariance, _, unrest, _ = _fields(ahead)
        total_var, miss = value_var + self._jitter_var, values - value
        errors = miss / self.spreads(ahead)
        after = ahead.copy()
        after[..., VALUE, :] += value_var / total_var * miss
        after[..., _RATE, :] += covariance / total_var * miss
        after[..., _VALUE_VAR : _COVARIANCE + 1, :] *= (self._jitter_var / total_var)[..., None, :]
        after[..., _RATE_VAR, :] -= covariance**2 / total_var
        # A fish that has just surprised us is likely to do so again.
        squares = _tempered_squares(errors)
        surprise = (squares + squares[..., [1, 0, 3, 2]]) / 2 - 1
        after[..., _UNREST, :] = 1 + _UNREST_KEPT * (unrest - 1) + _UNREST_GAIN * unrest * surprise
        after[..., _LAST_ERROR, :] = errors
        return _lengthened(after)

    def learn(self, ahead: Array, values: Array) -> None:
        """Nudge the noise levels until errors are as large as foretold, and follow no pattern."""
        if not len(values):
            return
        errors = (values - ahead[:, VALUE]) / self.spreads(ahead)
        share = len(values) / (self._matches + len(values))
        self._matches = min(self._matches + len(values) / 3, _REMEMBERED_MATCHES)
        scale = (_tempered_squares(errors).mean(axis=0) + _LEAST_SCALE) ** share
        # Errors that alternate are jitter taken for movement. Errors in the direction of the rate
        # show that it lasts longer than we thought.
        repeats = (np.tanh(errors) * np.tanh(ahead[:, _LAST_ERROR])).mean(axis=0)
        onwards = (np.tanh(errors) * np.sign(ahead[:, _RATE])).mean(axis=0)
        to_rate = np.exp(2 * share * repeats)
        self._jitter_var = np.clip(self._jitter_var * scale / to_rate, *_JITTER_VAR_RANGE)
        self._rate_var = np.clip(self._rate_var * scale * to_rate, *_RATE_VAR_RANGE)
        self._persistence_s = np.clip(
            self._persistence_s * np.exp(share * onwards), *_PERSISTENCE_RANGE_S
        )


def log_density(misses: Array, spreads: Array, lengths_px: Array, elapsed_s: Array) -> Array:
    """Of missing a prediction by so much, per square body length and unit of the two log sizes.

    However steady the school has been, a fish may bolt or spin round, and a box may take in a
    neighbour. That chance is not learnt, since a tracker never sees the matches that it refused.
    """
    across, down, wider, higher = misses.T**2
    spread_x, spread_y, spread_w, spread_h = spreads.T
    place = _student(across / spread_x**2 + down / spread_y**2) / (spread_x * spread_y)
    size = _student(wider / spread_w**2 + higher / spread_h**2) / (spread_w * spread_h)

    surprise_s = np.minimum(elapsed_s, 0.5)
    bolt_var, spin_var = ((0.15 + surprise_s) * lengths_px) ** 2, (0.2 + surprise_s / 2) ** 2
    bolt = np.exp((across + down) / (-2 * bolt_var)) / bolt_var
    spin = _student((wider + higher) / spin_var) / spin_var

    either = (place + _SURPRISE_SHARE * bolt) * (size + _SURPRISE_SHARE * spin)
    density = (either + _BOTH_SURPRISE_SHARE * bolt * spin) * (lengths_px / (2 * np.pi)) ** 2
    logarithm: Array = np.log(density + 1e-300)
    return logarithm


def _student(squares: Array) -> Array:
    """In two dimensions, and 1 at the centre."""
    shape: Array = (1 + squares / _TAIL_DEGREES) ** -(_TAIL_DEGREES / 2 + 1)
    return shape


def _tempered_squares(errors: Array) -> Array:
    """Squares that average 1 under Student's t, and that no outlier can make large."""
    squares = errors**2
    tempered: Array = squares * (_TAIL_DEGREES + 1) / (_TAIL_DEGREES + squares)
    return tempered


def _lengthened(beliefs: Array) -> Array:
    lengths_px = beliefs[..., LENGTH_PX, :]
    np.maximum(lengths_px, diagonals_px(beliefs[..., VALUE, :])[..., None], out=lengths_px)
    return beliefs


def _fields(beliefs: Array) -> Array:
    return beliefs.swapaxes(0, -2)
