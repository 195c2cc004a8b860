namespace tremula {
template <bool Descending, class T> inline bool ahead(T a, T b) {
  return Descending ? wide(a) > wide(b) : wide(a) < wide(b);
}

// The index of the earliest of the keys that come first.
template <bool Descending, class T> unsigned leader(const T *keys, unsigned count) {
  unsigned best = 0;
  for (unsigned i = 1; i < count; ++i)
    if (ahead<Descending>(keys[i], keys[best]))
      best = i;
  return best;
}

template <class T, bool Descending> class Best : public Vertex {
public:
  Input<Vector<T>> keys;
  Reads<unsigned> positions;
  Output<T> key;
  Output<unsigned> position;

  void compute() {
    const unsigned best = leader<Descending>(&keys[0], keys.size());
    *key = keys[best];
    *position = positions[best];
  }
};

// Heapsort. Positions break ties, which makes it stable.
template <class T, bool Descending> class Sort : public Vertex {
public:
  InOut<Vector<T>> keys;
  Updates<unsigned> positions;

  void compute() {
    const unsigned count = keys.size();
    for (unsigned parent = count / 2; parent > 0; --parent)
      sink(parent - 1, count);
    for (unsigned end = count; end > 1; --end) {
      exchange(0, end - 1);
      sink(0, end - 1);
    }
  }

private:
  bool before(unsigned a, unsigned b) {
    const T x = keys[a], y = keys[b];
    return ahead<Descending>(x, y) || (!ahead<Descending>(y, x) && positions[a] < positions[b]);
  }

  void exchange(unsigned a, unsigned b) {
    const T key = keys[a];
    const unsigned position = positions[a];
    keys[a] = keys[b];
    positions[a] = positions[b];
    keys[b] = key;
    positions[b] = position;
  }

  void sink(unsigned parent, unsigned end) {
    for (unsigned child = 2 * parent + 1; child < end; parent = child, child = 2 * child + 1) {
      if (child + 1 < end && before(child, child + 1))
        ++child;
      if (!before(parent, child))
        return;
      exchange(parent, child);
    }
  }
};
} // namespace tremula
