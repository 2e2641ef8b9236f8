/* The plain Numba baseline in C, with SplitMix64 for its generator. */
#include <math.h>
#include <stdint.h>

#define UNSEEN -1.0

static double uniform(uint64_t *state) {
    uint64_t z = *state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return ((z ^ z >> 31) >> 11) * 0x1p-53;
}

/* Marsaglia's polar method. It makes two at a time, and keeps one in `spare`. */
static double normal(uint64_t *state, double *spare) {
    double x = *spare, y, square;
    *spare = NAN;
    if (!isnan(x)) return x;
    do {
        x = 2 * uniform(state) - 1, y = 2 * uniform(state) - 1;
        square = x * x + y * y;
    } while (square >= 1 || square == 0);
    double stretch = sqrt(-2 * log(square) / square);
    *spare = y * stretch;
    return x * stretch;
}

static double clip(double x) { return x < 0 ? 0 : x > 1 ? 1 : x; }

static inline double walk(int nodes, const double *cumulative, int node, double *arrival, int *last,
                          uint64_t *state) {
    double steps = 0;
    for (; node < nodes; steps++) {
        if (arrival[node] < 0) arrival[node] = steps;
        double draw = uniform(state);
        for (*last = node, node = 0; draw >= cumulative[*last * (nodes + 1) + node];) node++;
    }
    return steps;
}

void indices(int nodes, const double *cumulative, const double *gap, double rho, int ucb,
             int epochs, int seeds, int seed, double *regret) {
    uint64_t state = seed;
    double sums[nodes], counts[nodes], arrival[nodes], odds = rho / (1 - rho), fall = -log(rho);
    for (int run = 0; run < seeds; run++) {
        for (int v = 0; v < nodes; v++) sums[v] = counts[v] = 0, arrival[v] = UNSEEN;
        for (int t = 1; t <= epochs; t++) {
            int start = t - 1, last = 0;
            if (t > nodes) {
                double top = -INFINITY, ln = ucb ? log(t) : 0;
                double width = 8 * ln * (odds > 5 * ln ? odds : 5 * ln) / fall;
                for (int v = 0; v < nodes; v++) {
                    double index = sums[v] / counts[v];
                    if (ucb) index += sqrt(width / counts[v]);
                    if (index > top) start = v, top = index;
                }
            }
            regret[run] += gap[start];
            double steps = walk(nodes, cumulative, start, arrival, &last, &state);
            for (int v = 0; v < nodes; v++)
                if (arrival[v] >= 0) sums[v] += steps - arrival[v], counts[v]++, arrival[v] = UNSEEN;
        }
    }
}

void weights(int nodes, const double *cumulative, const double *gap, const double *hit, double bound,
             double eta, int epochs, int seeds, int seed, double *regret) {
    uint64_t state = seed;
    double losses[nodes], weight[nodes], arrival[nodes], spare = NAN;
    for (int run = 0; run < seeds; run++) {
        for (int v = 0; v < nodes; v++) losses[v] = 0, arrival[v] = UNSEEN;
        for (int t = 1; t <= epochs; t++) {
            double noise = 0.5 + 0.1 * normal(&state, &spare), lowest = INFINITY, total = 0;
            double shorter = clip(noise), longer = clip(noise + 0.5);
            for (int v = 0; v < nodes; v++) lowest = losses[v] < lowest ? losses[v] : lowest;
            for (int v = 0; v < nodes; v++) total += weight[v] = exp(eta * (lowest - losses[v]));
            int start = 0, last = 0;
            for (double draw = total * uniform(&state); draw >= weight[start] && start + 1 < nodes;)
                draw -= weight[start++];
            regret[run] += gap[start] * (longer - shorter);
            double length = walk(nodes, cumulative, start, arrival, &last, &state) - 1;
            length += last ? shorter : longer;
            for (int v = 0; v < nodes; v++) {
                if (arrival[v] < 0) continue;
                double reach = 0;
                for (int u = 0; u < nodes; u++) reach += weight[u] * hit[v * nodes + u];
                losses[v] += (bound - length + arrival[v]) * total / reach;
                arrival[v] = UNSEEN;
            }
        }
    }
}
