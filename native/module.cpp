// The Python binding: checks arrays, picks the instruction set, and lets go of the GIL.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "plan.hpp"

namespace nb = nanobind;
using namespace echomote;

namespace {

template <class T, int DIMENSIONS = 1> using Array = nb::ndarray<T, nb::ndim<DIMENSIONS>, nb::c_contig, nb::device::cpu>;

template <class T> std::vector<T> copied(const Array<const T> &array) {
    return {array.data(), array.data() + array.size()};
}

struct Kernels {
    std::string name;
    decltype(&baseline::pool) pool;
};

#define KERNELS(name, instruction_set) Kernels{name, instruction_set::pool}

std::vector<Kernels> detect_kernels() {
    std::vector<Kernels> found;
#ifdef WITH_X86_KERNELS
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        found.push_back(KERNELS("avx512", avx512));
    if (__builtin_cpu_supports("avx2")) found.push_back(KERNELS("avx2", avx2));
#endif
#ifdef __ARM_NEON
    found.push_back(KERNELS("neon", baseline));
#else
    found.push_back(KERNELS("baseline", baseline));
#endif
    return found;
}

const std::vector<Kernels> &supported_kernels() {
    static const std::vector<Kernels> kernels = detect_kernels();
    return kernels;
}

const Kernels &kernels_named(const std::string &name) {
    for (const Kernels &kernels : supported_kernels())
        if (kernels.name == name) return kernels;
    throw std::invalid_argument("this processor lacks the instruction set " + name);
}

// `sums` must come zeroed.
void pool(const Plan &plan, const std::string &instruction_set, Array<const float, 2> values,
          Array<const int64_t> starts, Array<const int64_t> lengths, Array<const int64_t> rows, Array<Word, 2> sums,
          Array<const uint8_t> stop) {
    const Network &network = plan.network();
    const int64_t steps = (int64_t)values.shape(0), count = (int64_t)lengths.size();
    require(values.shape(1) == (size_t)network.channels, "the recordings have the wrong number of channels");
    require(starts.size() == lengths.size() && stop.size() == 1, "an array has the wrong size");
    require(sums.shape(0) == lengths.size() && sums.shape(1) == network.features, "the output has the wrong shape");
    for (size_t i = 0; i < rows.size(); ++i) {
        const int64_t row = rows(i);
        require(row >= 0 && row < count && starts(row) >= 0 && lengths(row) >= 0 && lengths(row) <= steps - starts(row),
                "a recording lies outside the data");
    }
    const PoolJob job{values.data(), starts.data(), lengths.data(), rows.data(), rows.size(), sums.data(), stop.data()};
    const auto kernel = kernels_named(instruction_set).pool;
    nb::gil_scoped_release unlocked;
    if (!kernel(network, job)) throw std::bad_alloc();
}

}  // namespace

namespace echomote {
void bind_perceptron(nb::module_ &module);
}

NB_MODULE(_native, module) {
    bind_perceptron(module);
    using In = Array<const Word>;

    module.def("instruction_sets", [] {
        std::vector<std::string> names;
        for (const Kernels &kernels : supported_kernels()) names.push_back(kernels.name);
        return names;
    });

    nb::class_<Plan>(module, "Plan")
        .def("__init__",
             [](Plan *plan, int bits, int channels, int washout, Array<const float> counts, In tanh) {
                 new (plan) Plan(bits, channels, washout, copied(counts), copied(tanh));
             })
        .def("add_tap",
             [](Plan &plan, int frame, In centre, In limit, In gain) {
                 plan.add_tap(frame, copied(centre), copied(limit), copied(gain));
             })
        .def("add_block",
             [](Plan &plan, int tap, In bias, In input_weights, int first_input, In sources, In weights, Word leak,
                int shift, int activation, unsigned pooling, int segments) {
                 plan.add_block(tap, copied(bias), copied(input_weights), first_input, copied(sources),
                                copied(weights), leak, shift, activation, pooling, segments);
             })
        .def("pool", &pool);
}
