// The budget kernel perceptron and its binding. engine/kernel_reference.py is the same in NumPy.
// Each row depends on the one before, so there is nothing here for threads or wide vectors.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <type_traits>
#include <vector>

#include "plan.hpp"

namespace nb = nanobind;

namespace echomote {
namespace {

template <class T, int DIMENSIONS = 1>
using Array = nb::ndarray<T, nb::ndim<DIMENSIONS>, nb::c_contig, nb::device::cpu>;

int bit_length(int value) { return value ? 32 - __builtin_clz(value) : 0; }

struct Settings {
    size_t attributes, classes;
    std::vector<uint8_t> table;
    int table_shift, first_shift, period, oldest;

    int kernel(size_t index) const { return index < table.size() ? table[index] : 0; }

    // The shift of this update's step; counts the update.
    int next_shift(int &age) const {
        const int shift = first_shift + bit_length(age / period);
        age = std::min(age + 1, oldest);
        return shift;
    }
};

// The first highest score, leaving out the class `except`.
template <class Number> int best(const std::vector<Number> &scores, int except = -1) {
    int found = except == 0;
    for (int i = found + 1; i < (int)scores.size(); ++i)
        if (i != except && scores[i] > scores[found]) found = i;
    return found;
}

template <class CodeType> struct VectorLearner {
    using Code = CodeType;
    static constexpr bool integer = std::is_integral_v<Code>;
    using Number = std::conditional_t<integer, int32_t, float>;

    Settings settings;
    Array<Code, 2> codes;
    Array<uint8_t> owners;
    bool pulls;
    int capacity, held;
    uint16_t random;
    int age;
    Number top, vote;
    float gain, cutoff;
    std::vector<Number> scores{}, distances{};

    bool empty() const { return !held; }
    Code *vector(int index) { return codes.data() + index * settings.attributes; }

    Number kernel(Number distance) const {
        if constexpr (integer) {
            return settings.kernel(distance >> settings.table_shift);
        } else {
            const float exponent = distance * gain;
            if (!(exponent < cutoff)) return 0;
            const float small = exponent * (-1.f / 32);
            float value = (((small * (1.f / 24) + 1.f / 6) * small + 0.5f) * small + 1) * small + 1;
            for (int i = 0; i < 5; ++i) value *= value;
            return value;
        }
    }

    void scan(const Code *row) {
        scores.assign(settings.classes, 0);
        distances.resize(held);
        int nearest = 0;
        for (int v = 0; v < held; ++v) {
            const Code *other = vector(v);
            Number distance = 0;
            for (size_t i = 0; i < settings.attributes; ++i) {
                const Number gap = (Number)other[i] - (Number)row[i];
                distance += gap * gap;
            }
            distances[v] = distance;
            scores[owners(v)] += kernel(distance);
            if (distance < distances[nearest]) nearest = v;
        }
        if (held) scores[owners(nearest)] += vote;
    }

    void update(const Code *row, int label) {
        const Number rival = scores[best(scores, label)];
        if (scores[label] > (pulls ? rival + rival : rival)) return;
        const int own = pulls && held == capacity ? nearest(label, true) : -1;
        if (own < 0) return store(row, label);
        const int other = nearest(label, false), shift = settings.next_shift(age);
        const int dither = integer ? draw(shift) : 0;
        move(vector(own), row, 1, shift, dither);
        if (other >= 0) move(vector(other), row, -1, shift, dither);
    }

    int nearest(int label, bool same) const {
        int found = -1;
        for (int v = 0; v < held; ++v)
            if ((owners(v) == label) == same && (found < 0 || distances[v] < distances[found])) found = v;
        return found;
    }

    int draw(int bits) {
        random ^= (uint16_t)(random << 7);
        random ^= random >> 9;
        random ^= (uint16_t)(random << 8);
        return random & ((1 << bits) - 1);
    }

    void store(const Code *row, int label) {
        int slot = held;
        while (slot >= capacity) slot = draw(bit_length(capacity - 1));
        require((size_t)slot < owners.size(), "there is no room for another vector");
        std::copy_n(row, settings.attributes, vector(slot));
        owners(slot) = (uint8_t)label;
        held = std::min(held + 1, capacity);
    }

    void move(Code *moved, const Code *row, int sign, int shift, [[maybe_unused]] int dither) {
        for (size_t i = 0; i < settings.attributes; ++i) {
            const Number gap = (Number)row[i] - (Number)moved[i];
            Number step;
            if constexpr (integer) step = (gap < 0 ? -1 : 1) * ((std::abs(gap) + dither) >> shift);
            else step = gap * (1.f / (1 << shift));
            moved[i] = (Code)std::clamp<Number>(moved[i] + sign * step, 0, top);
        }
    }
};

struct GridLearner {
    using Code = uint8_t;
    using Number = int32_t;

    Settings settings;
    Array<int8_t, 2> weights;
    int side, spacing, margin, limit, age;
    std::vector<Number> scores{};
    std::vector<std::pair<size_t, int>> reached{};  // the centres where the kernel is not 0, and its value

    bool empty() const { return !age; }
    int first_output() const { return (int)(settings.classes - weights.shape(1)); }

    void reach(const Code *row, size_t axis, size_t centre, size_t index) {
        if (index >= settings.table.size()) return;
        if (axis == settings.attributes) return reached.push_back({centre, settings.table[index]});
        for (int place = 0; place < side; ++place) {
            const int gap = place * spacing + spacing / 2 - row[axis];
            reach(row, axis + 1, centre * side + place, index + (gap * gap >> settings.table_shift));
        }
    }

    void scan(const Code *row) {
        scores.assign(settings.classes, 0);
        reached.clear();
        reach(row, 0, 0, 0);
        for (const auto &[centre, nearness] : reached)
            for (size_t i = 0; i < weights.shape(1); ++i) scores[first_output() + i] += nearness * weights(centre, i);
    }

    void update(const Code *, int label) {
        const int rival = best(scores, label);
        if (scores[label] - scores[rival] > margin) return;
        const int shift = settings.next_shift(age);
        for (const auto &[centre, nearness] : reached) {
            const int step = (nearness + (1 << shift >> 1)) >> shift;
            for (int output = 0; output < (int)weights.shape(1); ++output) {
                const int owner = first_output() + output, sign = (owner == label) - (owner == rival);
                weights(centre, output) = (int8_t)std::clamp(weights(centre, output) + sign * step, -limit, limit);
            }
        }
    }
};

template <class Learner>
void score_rows(Learner &learner, Array<const typename Learner::Code, 2> rows, Array<typename Learner::Number, 2> scores) {
    require(rows.shape(1) == learner.settings.attributes, "the rows have the wrong number of attributes");
    require(scores.shape(0) == rows.shape(0) && scores.shape(1) == learner.settings.classes, "the output has the wrong shape");
    nb::gil_scoped_release unlocked;
    for (size_t row = 0; row < rows.shape(0); ++row) {
        learner.scan(&rows(row, 0));
        std::copy(learner.scores.begin(), learner.scores.end(), &scores(row, 0));
    }
}

template <class Learner>
void learn_rows(Learner &learner, Array<const typename Learner::Code, 2> rows, Array<const uint8_t> labels,
                Array<int16_t> answers) {
    require(rows.shape(1) == learner.settings.attributes, "the rows have the wrong number of attributes");
    require(labels.size() == rows.shape(0) && answers.size() == rows.shape(0), "an array has the wrong size");
    nb::gil_scoped_release unlocked;
    for (size_t row = 0; row < rows.shape(0); ++row) {
        require(labels(row) < learner.settings.classes, "a label is out of range");
        learner.scan(&rows(row, 0));
        answers(row) = (int16_t)(learner.empty() ? -1 : best(learner.scores));
        learner.update(&rows(row, 0), labels(row));
    }
}

template <class Learner> nb::class_<Learner> bind_learner(nb::module_ &module, const char *name) {
    return nb::class_<Learner>(module, name)
        .def("scores", &score_rows<Learner>)
        .def("learn", &learn_rows<Learner>)
        .def_ro("age", &Learner::age);
}

template <class Code> void bind_vector_learner(nb::module_ &module, const char *name) {
    using Learner = VectorLearner<Code>;
    using Number = typename Learner::Number;
    const auto make = [](Learner *learner, const Settings &settings, Array<Code, 2> codes, Array<uint8_t> owners,
                         bool pulls, int capacity, int held, uint16_t random, int age, Number top, Number vote,
                         float gain, float cutoff) {
        require(codes.shape(0) == owners.size() && codes.shape(1) == settings.attributes, "the vectors have the wrong shape");
        require(capacity > 0 && random && held >= 0 && (size_t)held <= owners.size(), "the state is out of range");
        for (int v = 0; v < held; ++v) require(owners(v) < settings.classes, "a label is out of range");
        new (learner) Learner{settings, codes, owners, pulls, capacity, held, random, age, top, vote, gain, cutoff};
    };
    bind_learner<Learner>(module, name).def("__init__", make).def_ro("held", &Learner::held).def_ro("random", &Learner::random);
}

}  // namespace

void bind_perceptron(nb::module_ &module) {
    nb::class_<Settings>(module, "PerceptronSettings")
        .def("__init__", [](Settings *settings, size_t attributes, size_t classes, Array<const uint8_t> table,
                            int table_shift, int first_shift, int period, int oldest) {
            require(attributes > 0 && classes > 1 && period > 0, "a setting is out of range");
            new (settings) Settings{attributes, classes, {table.data(), table.data() + table.size()},
                                    table_shift, first_shift, period, oldest};
        });
    bind_vector_learner<uint8_t>(module, "IntegerVectorLearner");
    bind_vector_learner<float>(module, "FloatVectorLearner");
    bind_learner<GridLearner>(module, "GridLearner")
        .def("__init__", [](GridLearner *learner, const Settings &settings, Array<int8_t, 2> weights, int side,
                            int spacing, int margin, int limit, int age) {
            size_t centres = 1;
            for (size_t axis = 0; axis < settings.attributes; ++axis) centres *= side;
            require(weights.shape(0) == centres && weights.shape(1) <= settings.classes, "the weights have the wrong shape");
            new (learner) GridLearner{settings, weights, side, spacing, margin, limit, age};
        });
}

}  // namespace echomote
