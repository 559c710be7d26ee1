// Pools many recordings at once, one in each vector lane. Pooling is fused with the step, so no state is stored.
//
// Time goes by in chunks. Each tap frames the chunk, then each chain of blocks runs through those frames while
// its units stay in the first-level cache. A lane whose recording has ended has its sums copied out and runs on,
// unread, so the inner loop needs no masks.
#include <cstdlib>
#include <initializer_list>

#include "arena.hpp"
#include "arithmetic.hpp"

namespace echomote {
namespace {

constexpr int CHUNK = 64;
// 16-bit lanes hold this many frames of any sum; then they are emptied into the output.
constexpr int NARROW_FRAMES = 128;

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
    const size_t width;  // values in one step of every lane
    Wide *samples = nullptr, *totals = nullptr, *befores = nullptr;
    V *frames = nullptr;
    Units *units = nullptr;
    const int64_t *rows = nullptr;
    int used_lanes = 0;

public:
    Lanes(const Network &network, const PoolJob &job)
        : network(network), job(job), width((size_t)network.channels * LANES) {}

    bool run() {
        Arena sizing{nullptr};
        lay_out(sizing);
        char *memory = (char *)aligned_alloc(64, sizing.used);
        if (!memory) return false;
        for (size_t first = 0; first < job.row_count && !*job.stop; first += LANES) {
            Arena arena{(char *)memset(memory, 0, sizing.used)};
            lay_out(arena);
            rows = job.rows + first;
            used_lanes = job.row_count - first < LANES ? (int)(job.row_count - first) : LANES;
            run_group();
        }
        free(memory);
        return true;
    }

private:
    void lay_out(Arena &arena) {
        samples = arena.take<Wide>(CHUNK * width);
        totals = arena.take<Wide>(network.tap_count * width);
        befores = arena.take<Wide>(network.tap_count * width);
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

    void run_group() {
        int64_t longest = 0;
        for (int lane = 0; lane < used_lanes; ++lane) longest = greater(longest, job.lengths[rows[lane]]);
        for (int64_t start = 0; start < longest && !*job.stop; start += CHUNK) {
            const int steps = (int)lesser<int64_t>(CHUNK, longest - start);
            load_samples(start, steps);
            for (int t = 0; t < network.tap_count; ++t) {
                const int count = make_frames(t, start, steps);
                for (int b = 0; b < network.block_count; ++b)
                    if (network.blocks[b].tap == t) run_chain(b, start / network.taps[t].frame, count);
            }
        }
    }

    void load_samples(int64_t start, int steps) {
        const int channels = network.channels;
        for (int lane = 0; lane < used_lanes; ++lane) {
            const int64_t left = lesser<int64_t>(steps, job.lengths[rows[lane]] - start);
            const int64_t first = (job.starts[rows[lane]] + start) * channels;
            for (int64_t i = 0; i < steps * channels; ++i) {
                const float value = i < left * channels ? job.values[first + i] : 0.0f;
                memcpy(&samples[i * LANES + lane], &value, sizeof value);
            }
        }
        if constexpr (Arithmetic::INTEGER) {
            constexpr int PARTS = LANES * sizeof(Wide) / VECTOR_BYTES;
            Ints *part = (Ints *)samples;
            for (int step = 0; step < steps; ++step)
                for (int c = 0; c < channels; ++c)
                    for (int i = 0; i < PARTS; ++i, ++part)
                        *part = to_counts((Floats)*part, network.count_offset[c], network.count_scale[c]);
        }
    }

    // Frames the chunk for one tap, and returns how many frames ended in it.
    int make_frames(int t, int64_t start, int steps) {
        const Tap &tap = network.taps[t];
        Wide *__restrict total = totals + t * width, *__restrict before = befores + t * width;
        int count = 0, filled = (int)(start % tap.frame);
        for (int step = 0; step < steps; ++step) {
            const Wide *__restrict sample = samples + step * width;
            for (size_t i = 0; i < width; ++i) total[i] += sample[i];
            if (++filled < tap.frame) continue;
            if (start + step + 1 == tap.frame)
                for (size_t i = 0; i < width; ++i)
                    before[i] = tap.centre ? from_word<Wide>(tap.centre[i / LANES]) : total[i];
            for (int c = 0; c < network.channels; ++c) {
                const Wide limit = from_word<Wide>(tap.limit[c]), gain = from_word<Wide>(tap.gain[c]);
                Lane scaled[LANES];
                for (int lane = 0, i = c * LANES; lane < LANES; ++lane, ++i)
                    scaled[lane] = Arithmetic::scale_input(total[i] - before[i], limit, gain);
                memcpy(&frames[count * network.channels + c], scaled, sizeof scaled);
            }
            if (!tap.centre) memcpy(before, total, width * sizeof(Wide));
            memset(total, 0, width * sizeof(Wide));
            filled = 0;
            ++count;
        }
        return count;
    }

    void run_chain(int head, int64_t first_frame, int count) {
        const int frame = network.taps[network.blocks[head].tap].frame;
        int end = head + 1;
        while (end < network.block_count && network.blocks[end].tap < 0) ++end;
        // A lone block takes all the frames in one go; the layers of a chain take turns.
        const int stride = end == head + 1 ? count : 1;
        for (int f = 0; f < count; f += stride)
            for (int b = head; b < end; ++b) {
                const V *inputs = b == head ? frames + f * network.channels : units[b - 1].state;
                units[b].frame = first_frame + f - network.washout / frame;
                switch (network.blocks[b].activation) {
                case TANH: run_block<TANH>(b, frame, inputs, stride); break;
                case HARD_TANH: run_block<HARD_TANH>(b, frame, inputs, stride); break;
                case LINEAR: run_block<LINEAR>(b, frame, inputs, stride); break;
                }
            }
    }

    template <Activation KIND> void run_block(int b, int frame, const V *inputs, int count) {
        const Block &block = network.blocks[b];
        const Arithmetic arithmetic(network, block);
        Units &own = units[b];
        for (int f = 0; f < count && !*job.stop; ++f) {
            step<KIND>(arithmetic, block, own, inputs + f * network.channels, own.frame < 0 ? 0 : block.pooling);
            V *stepped = own.next;
            own.next = own.state, own.state = stepped;
            if (++own.frame > 0 && own.frame >= own.next_event) collect(block, own, frame);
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
                for (int i = 0; i < QUAD; ++i) drive[i] += Arithmetic::times(values[j], weight[i]);
        }
    }

#define EACH_UNIT _Pragma("GCC unroll 4") for (int i = 0; i < QUAD; ++i)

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
    void collect(const Block &block, Units &own, int frame) {
        const int64_t now = own.frame;
        const bool spill = NARROW && now % NARROW_FRAMES == 0;
        own.next_event = NARROW ? now - now % NARROW_FRAMES + NARROW_FRAMES : INT64_MAX;
        for (int lane = 0; lane < used_lanes; ++lane) {
            const int64_t total = job.lengths[rows[lane]] / frame - network.washout / frame;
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
            for (int s = 0; s < block.segments; ++s, out += block.units) {
                const int64_t start = total * s / block.segments, end = total * (s + 1) / block.segments;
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
    if (network.bits == 8) return Lanes<Int8Arithmetic>(network, job).run();
    if (network.bits == 16) return Lanes<Int16Arithmetic>(network, job).run();
    return Lanes<FloatArithmetic>(network, job).run();
}

}  // namespace echomote
