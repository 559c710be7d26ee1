// Pools many recordings at once, one in each vector lane. Pooling is fused with the step, so no state is stored.
//
// Time goes by in chunks. Each tap frames the chunk, then each chain of blocks runs through those frames while
// its units stay in the first-level cache. A lane whose recording has ended has its sums copied out and runs on,
// unread, so the inner loop needs no masks.
#include <cstdlib>
#include <initializer_list>

#include "frames.hpp"
#include "small_rings.hpp"

namespace echomote {
namespace {

template <class Arithmetic> class Lanes {
    using V = typename Arithmetic::Vector;
    using Lane = typename Arithmetic::Lane;
    using Wide = typename Arithmetic::Wide;
    static constexpr int LANES = VECTOR_BYTES / sizeof(Lane);
    static constexpr bool NARROW = sizeof(Lane) == 2;

    struct Units {
        V *state, *next, *sums[POOLING_KINDS];
        size_t first_feature;
        int64_t frame, next_event;  // counted from the end of the washout
    };

    const Network &network;
    const PoolJob &job;
    Frames<Arithmetic> framer;
    V *frames = nullptr;
    Units *units = nullptr;
    int32_t *pooled_frames = nullptr;  // [tap][lane]
    const int64_t *rows = nullptr;
    int used_lanes = 0;

public:
    Lanes(const Network &network, const PoolJob &job) : network(network), job(job), framer(network, job) {}

    bool run() {
        Arena sizing{nullptr};
        lay_out(sizing);
        char *memory = (char *)aligned_alloc(64, sizing.used);
        if (!memory) return false;
        for (size_t first = 0; first < job.row_count && !*job.stop; first += LANES) {
            Arena arena{(char *)memset(memory, 0, sizing.used)};
            lay_out(arena);
            run_group(Group<LANES>(job, first));
        }
        free(memory);
        return true;
    }

private:
    void lay_out(Arena &arena) {
        framer.lay_out(arena);
        pooled_frames = arena.take<int32_t>((size_t)network.tap_count * LANES);
        frames = arena.take<V>((size_t)CHUNK * network.channels);
        units = arena.take<Units>(network.block_count);
        size_t feature = 0;
        for (int b = 0; b < network.block_count; ++b) {
            const Block &block = network.blocks[b];
            const size_t size = (size_t)block.quads * QUAD;
            Units own{arena.take<V>(size), arena.take<V>(size), {}, feature, 0, 0};
            for (int kind = 0; kind < POOLING_KINDS; ++kind) {
                if (!(block.pooling >> kind & 1)) continue;
                if (kind != LAST) own.sums[kind] = arena.take<V>(size);
                feature += (size_t)block.units * (kind == SEGMENTS ? block.segments : 1);
            }
            if (!units) continue;
            for (size_t i = 0; own.sums[MAX] && i < size; ++i) own.sums[MAX][i] = V{} + Arithmetic::LOWEST;
            units[b] = own;
        }
    }

    void run_group(const Group<LANES> &group) {
        rows = group.rows, used_lanes = group.used;
        for (int t = 0; t < network.tap_count; ++t)
            for (int lane = 0, frame = network.taps[t].frame; lane < LANES; ++lane)
                pooled_frames[t * LANES + lane] = (int32_t)group.lengths[lane] / frame - network.washout / frame;
        for (int64_t start = 0; start < group.longest && !*job.stop; start += CHUNK) {
            const int steps = (int)lesser<int64_t>(CHUNK, group.longest - start);
            framer.load(group, start, steps);
            for (int t = 0; t < network.tap_count; ++t) {
                const int count = framer.make(t, start, steps, frames, network.channels, 1);
                const int64_t first = start / network.taps[t].frame - network.washout / network.taps[t].frame;
                for (int b = 0; count && b < network.block_count; ++b)
                    if (network.blocks[b].tap == t) run_chain(b, first, count);
            }
        }
    }

    void run_chain(int head, int64_t first_frame, int count) {
        const int32_t *totals = pooled_frames + network.blocks[head].tap * LANES;
        int end = head + 1;
        while (end < network.block_count && network.blocks[end].tap < 0) ++end;
        // A lone block takes all the frames in one go; the layers of a chain take turns.
        const int stride = end == head + 1 ? count : 1;
        for (int f = 0; f < count; f += stride)
            for (int b = head; b < end; ++b) {
                const V *inputs = b == head ? frames + f * network.channels : units[b - 1].state;
                units[b].frame = first_frame + f;
                switch (network.blocks[b].activation) {
                case TANH: run_block<TANH>(b, totals, inputs, stride); break;
                case HARD_TANH: run_block<HARD_TANH>(b, totals, inputs, stride); break;
                case LINEAR: run_block<LINEAR>(b, totals, inputs, stride); break;
                }
            }
    }

    template <Activation KIND> void run_block(int b, const int32_t *totals, const V *inputs, int count) {
        const Block &block = network.blocks[b];
        const Arithmetic arithmetic(network, block);
        Units &own = units[b];
        for (int f = 0; f < count && !*job.stop; ++f) {
            step<KIND>(arithmetic, block, own, inputs + f * network.channels, own.frame < 0 ? 0 : block.pooling);
            V *stepped = own.next;
            own.next = own.state, own.state = stepped;
            if (++own.frame > 0 && own.frame >= own.next_event) collect(block, own, totals);
        }
    }

    KERNEL void add_terms(V (&drive)[QUAD], const Terms &terms, int quad, const V *values) {
        const size_t first = (size_t)quad * terms.count * QUAD;
        const Word *weight = terms.weights + first;
        if (terms.sources) {
            const int32_t *source = terms.sources + first;
            for (int j = 0; j < terms.count; ++j, weight += QUAD, source += QUAD)
#pragma GCC unroll 4
                for (int i = 0; i < QUAD; ++i) {
                    // Sources come multiplied by 8, so that the address needs no shift of its own.
                    const V value = *(const V *)((const char *)values + (size_t)(uint32_t)source[i] * (sizeof(V) / 8));
                    drive[i] += Arithmetic::times(value, weight[i]);
                }
        } else {
            for (int j = 0; j < terms.count; ++j, weight += QUAD)
#pragma GCC unroll 4
                for (int i = 0; i < QUAD; ++i) drive[i] += Arithmetic::times(values[terms.columns[j]], weight[i]);
        }
    }

    // Takes its descriptions by value: vector stores may alias anything, and would force them to be read again.
    template <Activation KIND>
    KERNEL void step(const Arithmetic &arithmetic, const Block block, const Units own, const V *inputs,
                     unsigned pooling) {
        for (int quad = 0; quad < block.quads; ++quad) {
            const int first = quad * QUAD;
            const V *old = own.state + first;
            V x[QUAD];
            EACH_UNIT x[i] = Arithmetic::start(block.bias[first + i]);
            add_terms(x, block.input, quad, inputs);
            add_terms(x, block.recurrent, quad, own.state);
            EACH_UNIT x[i] = arithmetic.template activate<KIND>(x[i]);
            if (arithmetic.leaky) EACH_UNIT x[i] = arithmetic.leak_toward(old[i], x[i]);
            if (pooling & 1 << CHANGE) EACH_UNIT own.sums[CHANGE][first + i] += magnitude(x[i] - old[i]);
            EACH_UNIT own.next[first + i] = x[i];
            if (pooling & 1 << MEAN) EACH_UNIT own.sums[MEAN][first + i] += x[i];
            if (pooling & 1 << SEGMENTS) EACH_UNIT own.sums[SEGMENTS][first + i] += x[i];
            if (pooling & 1 << MAX) EACH_UNIT own.sums[MAX][first + i] = greater(own.sums[MAX][first + i], x[i]);
            if (pooling & 1 << POSITIVE) EACH_UNIT {
                V &count = own.sums[POSITIVE][first + i];
                count = x[i] > 0 ? count + 1 : count;
            }
        }
    }

    // Moves sums to the output for each lane whose recording or segment has just ended, and finds the next such frame.
    void collect(const Block &block, Units &own, const int32_t *totals) {
        const int64_t now = own.frame;
        const bool spill = NARROW && now % NARROW_FRAMES == 0;
        own.next_event = NARROW ? now - now % NARROW_FRAMES + NARROW_FRAMES : INT64_MAX;
        for (int lane = 0; lane < used_lanes; ++lane) {
            const int64_t total = totals[lane];
            if (total < now) continue;
            if (total > now) own.next_event = lesser(own.next_event, total);
            Word *out = job.sums + rows[lane] * network.features + own.first_feature;
            for (int kind = 0; kind < SEGMENTS; ++kind) {
                if (!(block.pooling >> kind & 1)) continue;
                const bool summed = kind != LAST && kind != MAX;
                if (now == total || (spill && summed))
                    move_lane(kind == LAST ? own.state : own.sums[kind], lane, block.units, out, summed);
                out += block.units;
            }
            for (int64_t s = 0, start = 0, end; s < block.segments; ++s, start = end, out += block.units) {
                end = (uint32_t)(total * (s + 1)) / (uint32_t)block.segments;
                if (end > now) own.next_event = lesser(own.next_event, end);
                if (start < now && (now == end || (spill && now < end)))
                    move_lane(own.sums[SEGMENTS], lane, block.units, out, true);
            }
        }
        // Lanes that have ended are never read again, but must not overflow.
        for (int kind : {MEAN, POSITIVE, CHANGE, SEGMENTS})
            if (spill && own.sums[kind]) memset(own.sums[kind], 0, sizeof(V) * block.quads * QUAD);
    }

    static void move_lane(V *source, int lane, int count, Word *out, bool summed) {
        for (int i = 0; i < count; ++i) {
            const Wide value = from_word<Wide>(out[i]) + source[i][lane];
            memcpy(&out[i], &value, sizeof value);
            if (summed) source[i][lane] = 0;
        }
    }
};

}  // namespace

bool INSTRUCTION_SET::pool(const Network &network, const PoolJob &job) {
    if (SmallRings rings(network, job); rings.suits()) return rings.run();
    if (network.bits == 8) return Lanes<Int8Arithmetic>(network, job).run();
    if (network.bits == 16) return Lanes<Int16Arithmetic>(network, job).run();
    return Lanes<FloatArithmetic>(network, job).run();
}

}  // namespace echomote
