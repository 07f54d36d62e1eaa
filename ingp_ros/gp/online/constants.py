"""Every tuned number of the online learner, with its reason.

Variances are in units of the scaled output's, and ages in samples. After changing one, run
`benchmarks.learning.accuracy` and `benchmarks.learning.flights`.
"""

# Scaling
FIRST_SCALING = 4  # Samples. Fewer give no spread.
RUN = 5  # A deviation is real if most of this many consecutive samples show it.
FAULT_GAP = 5.0  # Motion passes through all sizes. A fault leaps by more than this factor.
FAULT_LEAP = 15.0  # One that ends up less far out does little harm, and may well be real.
SUDDEN = 20.0  # An input's step this many times its usual one may cause a rare, brief response.
OUTGROWN = 5.0  # Scales. A lasting deviation this large cannot wait for the next estimate.
SCALING_PATIENCE = 2.0  # A full model is tuned to its scaling, and keeps it this much longer.
LEAP = 10.0  # An output whose scale changes by more than this factor is tuned afresh.
INPUT_LIMIT = 8.0  # Scaled inputs stop here, so that no slope is extrapolated without bound.
TARGET_LIMIT = 1e4  # Scaled outputs stop here, so that no square overflows.
KNOWN_AFTER = 10  # Samples, before an output that has not varied counts as constant.
BREAK = 100.0  # Steps that a break counts for: it ends the fast drift, but not the slow.

# The prior. The variance of the constant, of all slopes together, and of the nonlinear part.
AMPLITUDES = (
    (1.0, 4.0, 0.5),  # Static: robots are mostly linear.
    (0.01, 0.01, 0.003),  # Slow drift: small, until the data ask for more.
    (0.003, 0.003, 0.001),  # Fast drift: smaller, as it could explain anything.
    (0.1, 0.03, 0.01),  # A regime: most changes are offsets.
)
TIME_SCALES = (300, 5)  # Of the slow drift (a battery) and the fast one (a gust).
# With memory, no fast drift is larger than this. It would stand in for a resonance, which it can
# follow from step to step but cannot forecast.
FAST_CEILING = 0.1
TYPICAL_NOISE = 0.05
# The variance of a memory weight: on the output's own past, on another's, and on an input's.
MEMORY_VARIANCES = (0.07, 0.001, 0.1)
# Standard deviations of the logarithms. The second line's are shared, so that one input's or one
# term's hyperparameters can fade together.
AMPLITUDE_STD, RATE_STDS, CHANGE_STDS = 1.1, (0.7, 1.0), (0.3, 3.0)
PRECISIONS_STD, TERM_STD, SLOPES_STD = 1.0, 2.3, 1.0
# One precision's own, and that of all of one input's. A model with memory follows a robot, whose
# idle inputs come to matter later, so it lets them fade less.
INPUT_STDS, INPUT_STDS_WITH_MEMORY = (1.5, 1.3), (0.8, 0.6)
# Each weight's own, that of one channel's, and that of all. Freer single weights overfit.
MEMORY_STDS = (0.7, 1.0, 1.5)
# The noise's level is free; it follows the recent noise in part, and the inputs a little.
NOISE_PERSISTENCE, NOISE_STDS, NOISE_FEATURE_STDS = 0.4, (3.0, 0.12), (0.3, 0.5)

# Noise
NUGGET = 1e-4  # Noise is at least this share of the prior variance, so rounding stays under 1e-6.
LEAST_NOISE = 2e-4  # Or identical samples at rest would shrink the signal, to shrink the nugget.
# Where the scale has grown, samples this near the median were at rest. What they show is mostly
# the sensor's noise undoing itself, so they get this much noise of their own.
QUIET, QUIET_NOISE = 0.3, 3.0
TRUSTED = 3.0  # Standard deviations within which a sample gets no extra noise.
REJECTION = 0.35  # A harder one locks out a run of honest surprises.
EPISTEMIC_WEIGHT = 2.0  # The model's own variance counts this much extra, so novelty is learned.
NEGLIGIBLE = 1e-3  # A variance too small to be worth rejecting.
LARGEST_FALL = 1e4  # Of a variance in one revision; more would cancel too many digits.
NOISE_TOLERANCE = 1.3  # A variance within this factor of the wanted one is not worth an update.
RECENT_RATE = 0.12  # The recent noise averages about eight samples.
WIDENING_RATE = 0.15  # Each miss widens the variances by this share.
MISSES = 0.045  # The share outside the 95% interval that is aimed at; gross ones come on top.
GROSS = 6.0  # Standard deviations. A glitch says nothing about the intervals' width.

# Changes
WINDOW = 48  # The newest samples: tested for a change, and never evicted.
LEAST_TESTED = 30  # With fewer samples, everything is a surprise.
GATE = 11.0  # The least squared score that is worth a test for change.
USUAL_SCORES = 90  # With more inputs times outputs, chance alone passes the gate too often.
NOTABLE = 3.0  # The log Bayes factor in one output that is worth a closer look.
# How each hypothesis shares its variance among an offset, a gain and slopes.
HYPOTHESES = ((1.0, 0.02, 0.02), (0.2, 1.0, 0.1), (0.3, 0.3, 1.0))
OUTLIER_RATE, REPEAT_RATE = 0.02, 0.3  # An outlier makes another much likelier.
# Log priors, per sample. Bursts are the commoner, but each further sample makes one less likely.
CHANGE_PRIOR, BURST_PRIOR, BURST_DECAY = -6.0, -5.0, 0.8
# At novel inputs the model's own std can be too small by this many times itself. Inputs count as
# novel where its variance is this many times the noise's. A false change spoils forecasts for long.
OVERCONFIDENCE, NOVEL_FROM, NOVELTY_PRIOR = 4.0, 4.0, -5.0
LATELY = 16  # Samples whose misses may be those of a change that is not yet reported.
SIZE_PENALTY = 3.0  # A change as large as the whole signal is more often a glitch.
CONFIDENCE = 0.95  # The probability at which a change is reported.
RETEST = 1.0  # By which the squared score must grow before a harmless event is tested again.
AFTERSHOCK = 0.5  # A change this much smaller than one still in the window is not reported again.
HEDGE_FROM = 0.03  # Below this probability, a hedge is not worth its fit.
MIX_TOLERANCE = 3.0  # A kind of change that is expected this much too little is learned slowly.
GROWTH_RANGE = (0.4, 1.0)  # Of the first guess at a change's gain, which rests on a few samples.
UNSEEN_SHARE = 0.15  # Of a change's size, for outputs that do not show it yet.

# Tuning
LONGEST_STEP = 1.5  # In any one logarithm: the curvature holds no further.
MOST_STEPS = 3  # For one output in one update.
BUDGET = 800**2  # An update takes steps until their samples² add up to this, so none takes long.
LARGE_GAIN, SMALL_GAIN = 5.0, 0.5  # Nats: step again at once, or wait twice as long.
CHANCE_GAIN = 0.01  # Nats per sample that memory weights gain by chance, which count as small too.
TURNS = 16  # Tune each time that this part of the samples is new,
# In a full model, replacing samples alone moves the optimum by up to these nats, or by these for
# each hyperparameter, and a step that follows that predicts no better.
FULL_GAIN, FULL_GAIN_EACH = 20.0, 0.2
FULL_GROWTH = 8  # Each such step makes the wait this many times as long,
PATIENCE = 48  # up to this many turns.
FIRST_WAIT = 16  # Samples after a change before a full model is tuned. Fewer say little about it.
LENGTHS_SAMPLES = (80, 400)  # Local length scales overfit fewer, and more take too long.
LENGTHS_EVIDENCE = 3.0  # Nats by which new length scales must beat those in use.

# The predictor
MAX_ANCHORS = 64  # Points that carry an output's variance, which costs their square.
N_CALIBRATING = 8  # The newest samples, on which that variance is corrected.
STALE_SHARE = 12  # It is renewed once this part of the samples is new, or twice that if full.
