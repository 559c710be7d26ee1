// Which steps move, for a trigger, as engine/motion.py has it. Each step waits on the one before, so it is scalar.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cmath>
#include <cstdint>
#include <stdexcept>

namespace nb = nanobind;

namespace {

template <class T, int DIMENSIONS = 1> using Array = nb::ndarray<T, nb::ndim<DIMENSIONS>, nb::c_contig, nb::device::cpu>;

constexpr int REST_SHIFT = 3, FLOOR_SHIFT = 7;

bool leaves_rest(int32_t input, int32_t &level, int32_t threshold) {
    const int32_t gap = input - (level >> REST_SHIFT);
    level += gap;
    return std::abs(gap) > threshold;
}

bool leaves_float_rest(float input, float &level, float threshold) {
    const float gap = input - level;
    level += gap * (1.0f / (1 << REST_SHIFT));
    return std::abs(gap) > threshold;
}

bool leaves_floor(int32_t input, int32_t &level, int32_t threshold) {
    const int32_t floor = level >> FLOOR_SHIFT, gap = input - floor;
    level += gap < 0 ? gap * (1 << (FLOOR_SHIFT - REST_SHIFT)) : gap;
    return gap > floor >> 1 && input > threshold;
}

template <class Input, class Level, bool (*leaves)(Level, Level &, Level)>
void find_motion(Array<const Input, 2> inputs, Array<Level> levels, Array<const Level> thresholds, Array<bool> moves) {
    const size_t channels = inputs.shape(1);
    if (levels.size() != channels || thresholds.size() != channels || moves.size() != inputs.shape(0))
        throw std::invalid_argument("an array has the wrong size");
    nb::gil_scoped_release unlocked;
    const Input *input = inputs.data();
    for (size_t step = 0; step < moves.size(); ++step) {
        bool any = false;
        for (size_t c = 0; c < channels; ++c) any |= leaves(*input++, levels.data()[c], thresholds.data()[c]);
        moves.data()[step] = any;
    }
}

}  // namespace

namespace echomote {

void bind_motion(nb::module_ &module) {
    module.def("leaves_rest", &find_motion<int16_t, int32_t, leaves_rest>);
    module.def("leaves_float_rest", &find_motion<float, float, leaves_float_rest>);
    module.def("leaves_floor", &find_motion<int16_t, int32_t, leaves_floor>);
}

}  // namespace echomote
