// The front ends, as engine/front_end_reference.py has them. An FFT's frames go in the vector lanes.
#include "arithmetic.hpp"

namespace echomote {
namespace {

constexpr int LANES = VECTOR_BYTES / 4;

KERNEL int bit_length(uint32_t value) { return value ? 32 - __builtin_clz(value) : 0; }

KERNEL float level(const Word *curve, uint32_t energy) {
    if (!energy) return 0;
    const int top = bit_length(energy) - 1, share = (int)((uint64_t)energy << 8 >> top) & 255;
    return (float)(curve[top] + ((curve[top + 1] - curve[top]) * share >> 8));
}

struct Complex {
    Ints real, imaginary;
};

KERNEL Complex half_sum(Complex a, Complex b) { return {(a.real + b.real) >> 1, (a.imaginary + b.imaginary) >> 1}; }
KERNEL Complex half_gap(Complex a, Complex b) { return {(a.real - b.real) >> 1, (a.imaginary - b.imaginary) >> 1}; }
KERNEL Ints power(Ints real, Ints imaginary) { return real * real + imaginary * imaginary; }

KERNEL Complex rotated(Complex a, const Word *turns, int angle) {
    const Word cosine = turns[2 * angle], sine = turns[2 * angle + 1];
    return {(a.real * cosine + a.imaginary * sine) >> 15, (a.imaginary * cosine - a.real * sine) >> 15};
}

void fft(Complex *points, int count, const Word *turns) {
    int quarter = count / 4;
    for (; quarter; quarter /= 4) {
        for (Complex *group = points; group < points + count; group += 4 * quarter) {
            for (int j = 0; j < quarter; ++j) {
                Complex &a = group[j], &b = group[j + quarter], &c = group[j + 2 * quarter], &d = group[j + 3 * quarter];
                const Complex even = half_sum(a, c), odd = half_sum(b, d), across = half_gap(a, c), gap = half_gap(b, d);
                const Complex other{gap.imaginary, -gap.real};
                a = half_sum(even, odd), b = half_gap(even, odd), c = half_sum(across, other), d = half_gap(across, other);
                if (quarter == 1) continue;
                const int angle = j * (count / 2 / quarter);
                b = rotated(b, turns, 2 * angle), c = rotated(c, turns, angle), d = rotated(d, turns, 3 * angle);
            }
        }
        if (quarter != 2) continue;
        for (Complex *pair = points; pair < points + count; pair += 2) {
            const Complex a = pair[0], b = pair[1];
            pair[0] = half_sum(a, b), pair[1] = half_gap(a, b);
        }
    }
}

// Fills `samples` with a windowed frame in each lane, and returns the bits by which each was shifted down.
Ints windowed(const FrontEndJob &job, const FftTables &tables, const int64_t *starts, int lanes, int channel, Ints *samples) {
    const int size = tables.size;
    for (int lane = 0; lane < LANES; ++lane) {
        const float *from = job.values + starts[lesser(lane, lanes - 1)] * job.channels + channel;
        for (int i = 0; i < size; ++i) ((float *)samples)[i * LANES + lane] = from[(size_t)i * job.channels];
    }
    Ints total{}, peak{}, bits{};
    for (int i = 0; i < size; ++i)
        total += samples[i] = to_counts((Floats)samples[i], job.count_offset[channel], job.count_scale[channel]);
    const Ints mean = total >> (bit_length(size) - 1);
    for (int i = 0; i < size; ++i) peak |= magnitude(samples[i] -= mean);
    for (int lane = 0; lane < LANES; ++lane) bits[lane] = bit_length(peak[lane]);
    for (int i = 0; i < size; ++i) samples[i] = samples[i] * tables.window[i] >> bits;
    return bits;
}

// `energies` has a spare band at each end, and one more for the bins beyond.
void add_bins(const FftTables &tables, const Complex *points, Ints *energies) {
    const int count = tables.size / 2;
    const auto add = [&](int bin, Ints power) {
        const Word band = tables.places[bin - 1] >> 8, share = tables.places[bin - 1] & 255;
        const Ints upper = (power >> 8) * share + ((power & 255) * share >> 8);
        energies[band + 1] += upper, energies[band] += power - upper;
    };
    for (int bin = 1; bin <= count / 2; ++bin) {
        const Complex own = points[tables.reversal[bin]], far = points[tables.reversal[count - bin]];
        const Complex mirror{far.real, -far.imaginary}, even = half_sum(own, mirror);
        const Complex odd = rotated(half_gap(own, mirror), tables.turns, bin + count / 2);
        add(bin, power(even.real + odd.real, even.imaginary + odd.imaginary));
        if (bin < count / 2) add(count - bin, power(even.real - odd.real, even.imaginary - odd.imaginary));
    }
}

// The lanes are an octave's resonators, from the lowest up.
using Resonators = int32_t __attribute__((vector_size(4 * RESONATORS)));
using Totals = uint32_t __attribute__((vector_size(4 * RESONATORS)));

struct Octave {
    int32_t recent[4];
    Resonators last, before;

    // `x` has room for four samples ahead of its `count`. It is left with the next octave's.
    Totals run(int32_t *x, int count) {
        Totals total{};
        Resonators now = last, then = before;
        memcpy(x, recent, sizeof recent), memcpy(recent, x + count, sizeof recent);
        for (int i = 0; i < count; ++i) {
            const int32_t drive = x[i + 4] - x[i] + 2 * (x[i + 1] - x[i + 3]);
            const Resonators pull = (now & Resonators{0, 0, -1, -1}) + (now >> 1 & Resonators{0, -1, 0, -1});
            const Resonators next = drive - then + (then >> 2) - pull;
            then = now, now = next, total += (Totals)magnitude(next);
        }
        last = now, before = then;
        int32_t halved[MOST_OCTAVE_HOP / 2];
        for (int i = 0; i < count / 2; ++i) halved[i] = (x[2 * i + 2] + 3 * (x[2 * i + 3] + x[2 * i + 4]) + x[2 * i + 5] + 4) >> 3;
        memcpy(x + 4, halved, count / 2 * sizeof *x);
        return total;
    }
};

}  // namespace

void INSTRUCTION_SET::fft_spectra(const FrontEndJob &job, const FftTables &tables) {
    Complex points[MOST_FFT_SIZE / 2];
    Ints energies[MOST_BANDS + 3];
    for (size_t first = 0; first < job.count; first += LANES) {
        const int lanes = (int)lesser<size_t>(LANES, job.count - first);
        for (int channel = 0; channel < job.channels; ++channel) {
            const Ints bits = windowed(job, tables, job.starts + first, lanes, channel, (Ints *)points);
            fft(points, tables.size / 2, tables.turns);
            memset(energies, 0, (job.bands + 3) * sizeof *energies);
            add_bins(tables, points, energies);
            for (int lane = 0; lane < lanes; ++lane) {
                float *levels = job.levels + ((first + lane) * job.channels + channel) * job.bands;
                const Word *curve = job.curves + channel * KNOTS + 2 * bits[lane];
                for (int band = 0; band < job.bands; ++band) levels[band] = level(curve, energies[band + 1][lane]);
            }
        }
    }
}

void INSTRUCTION_SET::octave_spectra(const FrontEndJob &job, const OctaveJob &run) {
    static_assert(sizeof(Octave) == OCTAVE_WORDS * sizeof(Word));
    const int64_t *const spectra = run.spectra;
    const int hop = run.hop;
    int32_t x[4 + MOST_OCTAVE_HOP];
    float *levels = job.levels;
    for (size_t row = 0; row < job.count; levels += spectra[row++] * job.channels * job.bands) {
        for (int channel = 0; channel < job.channels; ++channel) {
            const float *from = job.values + job.starts[row] * job.channels + channel;
            Octave octaves[OCTAVES]{};
            Word *const memory = run.memories + (row * job.channels + channel) * OCTAVES * OCTAVE_WORDS;
            if (run.resumes) memcpy(octaves, memory, sizeof octaves);
            for (int64_t step = 0; step < spectra[row]; ++step) {
                for (int i = 0; i < hop; i += LANES) {
                    Floats values;
                    for (int lane = 0; lane < LANES; ++lane) values[lane] = from[(step * hop + i + lane) * job.channels];
                    const Ints counts = to_counts(values, job.count_offset[channel], job.count_scale[channel]);
                    memcpy(x + 4 + i, &counts, sizeof counts);
                }
                float *lowest = levels + (step * job.channels + channel + 1) * job.bands;
                for (int octave = 0; !step && !run.resumes && octave < OCTAVES; ++octave)
                    for (int32_t &sample : octaves[octave].recent) sample = x[4];
                for (int octave = 0; octave < OCTAVES; ++octave) {
                    const Totals total = octaves[octave].run(x, hop >> octave);
                    lowest -= RESONATORS;
                    for (int i = 0; i < RESONATORS; ++i) lowest[i] = level(job.curves + channel * KNOTS, total[i]);
                }
            }
            memcpy(memory, octaves, sizeof octaves);
        }
    }
}

}  // namespace echomote
