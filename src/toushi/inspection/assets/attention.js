// One kind of attention, in all its layers, from the recorded queries, keys and values.
// A layer with another formula has its recorded `weights` in their place.
class Attention {
  constructor(recorded, rows, labels) {
    Object.assign(this, recorded);
    this.queries = rows[this.queryStack];
    this.keys = labels[this.keyStack];
    this.masks = this.masks.map(unpack);
  }

  // `name` is "query", "key", "value" or "weights". Each is stored as (heads, positions, width).
  vectors(name, layer, head) {
    const stored = this.layers[layer];
    if (typeof stored[name] === "string") stored[name] = new Float32Array(unpack(stored[name]).buffer);
    const group = name === "key" || name === "value" ? stored.group : 1; // heads that share their keys and values
    const size = (stored[name].length / this.heads) * group;
    const place = Math.floor(head / group);
    return stored[name].subarray(place * size, (place + 1) * size);
  }

  vector(name, layer, head, position) {
    const width = name === "weights" ? this.keys.length : this.layers[layer].width;
    return [...this.vectors(name, layer, head).subarray(position * width, (position + 1) * width)];
  }

  // What relative positions add to a score. It is stored as (heads, offsets), from the most negative.
  bias(layer, head, query, key) {
    const stored = this.layers[layer];
    if (!stored.bias) return 0;
    if (typeof stored.bias === "string") stored.bias = new Float32Array(unpack(stored.bias).buffer);
    const offsets = stored.bias.length / this.heads;
    return stored.bias[head * offsets + (offsets - 1) / 2 + key - query];
  }

  allows(layer, query, key) {
    const mask = this.masks[this.layers[layer].mask];
    return !mask || mask[query * this.keys.length + key] === 1;
  }

  // softmax(q K^T / sqrt(d_k) + bias) for one query, with the two numbers that the softmax used.
  row(layer, head, query) {
    if (this.layers[layer].weights) return { weights: Float64Array.from(this.vector("weights", layer, head, query)) };
    const q = this.vectors("query", layer, head);
    const k = this.vectors("key", layer, head);
    const { width } = this.layers[layer];
    const weights = new Float64Array(this.keys.length).fill(-Infinity);
    let largest = -Infinity;
    let total = 0;
    for (let key = 0; key < weights.length; key++) {
      if (!this.allows(layer, query, key)) continue;
      let dot = 0;
      for (let i = 0; i < width; i++) dot += q[query * width + i] * k[key * width + i];
      weights[key] = dot / Math.sqrt(width) + this.bias(layer, head, query, key);
      largest = Math.max(largest, weights[key]);
    }
    for (let key = 0; key < weights.length; key++) {
      weights[key] = Math.exp(weights[key] - largest);
      total += weights[key];
    }
    for (let key = 0; key < weights.length; key++) weights[key] /= total;
    return { weights, largest, total };
  }

  matrix(layer, head) {
    return this.queries.map((_, query) => this.row(layer, head, query).weights);
  }

  meanRow(layers, queries) {
    const mean = new Float64Array(this.keys.length);
    const count = layers.length * this.heads * queries.length;
    for (const layer of layers) {
      for (const head of range(this.heads)) {
        for (const query of queries) {
          this.row(layer, head, query).weights.forEach((weight, key) => (mean[key] += weight / count));
        }
      }
    }
    return mean;
  }
}

function range(count) {
  return [...Array(count).keys()];
}

function sum(numbers) {
  return numbers.reduce((a, b) => a + b, 0);
}

function argmax(numbers) {
  return Math.max(numbers.indexOf(Math.max(...numbers)), 0);
}
