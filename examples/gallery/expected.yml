# What the explanation of each faulty.py should say: the confirmed causes in order, a fragment
# that only the line to be named holds, and the rank.
model-before-seed:
  causes: [unseeded-rng]
  line: "model = GPT2LMHeadModel(config)"
no-seed:
  causes: [unseeded-rng]
  line: "self.hidden = nn.Linear(1, 32)"
worker-default-rng:
  causes: [unseeded-rng]
  line: "np.random.default_rng()"
private-random:
  causes: [unseeded-rng]
  line: "random.Random()"
numpy-shuffle:
  causes: [unseeded-rng]
  line: "np.random.shuffle(order)"
late-noise:
  causes: [unseeded-rng]
  line: "noise.seed()"
clock-seed:
  causes: [unseeded-rng]
  line: "torch.manual_seed(seed)"
layer-drop:
  causes: [unseeded-rng]
  line: "random.random()"
set-vocabulary:
  causes: [hash-order]
  line: "set(words)"
feature-hashing:
  causes: [hash-order]
  line: "hash(feature)"
unsorted-listing:
  causes: [listing-order]
  line: "os.listdir(DATA)"
threaded-sum:
  causes: [thread-count]
indexing-race:
  causes: [nondeterministic-op]
  line: "self.table[categories]"
compiled-race:
  causes: [nondeterministic-op]
ctypes-kernel:
  causes: [native-kernel]
  line: "kernel.pool("
custom-op:
  causes: [native-kernel]
  line: "torch.ops.audio.mean_spectrum("
unordered-loader:
  causes: [data-worker-order]
  line: "loader = DataLoader("
imap-unordered:
  causes: [data-worker-order]
  line: "pool.imap_unordered("
shared-generator:
  causes: [thread-race]
empty-padding:
  causes: [uninitialized-memory]
  line: "torch.empty("
cached-table:
  causes: [cache]
chunk-tuner:
  causes: [autotuning]
rank-one:
  causes: [unseeded-rng]
  line: "np.random.default_rng("
  rank: 1
two-causes:
  causes: [unseeded-rng, nondeterministic-op]
  line: "self.items = nn.Embedding("
