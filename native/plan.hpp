// Owns a reservoir in the kernels' layout. Every size and index is checked here, so that nothing which Python
// passes can make a kernel read out of bounds.
#pragma once

#include <deque>
#include <stdexcept>
#include <vector>

#include "kernels.hpp"

namespace echomote {

using Words = std::vector<Word>;

inline void require(bool condition, const char *fault) {
    if (!condition) throw std::invalid_argument(fault);
}

class Plan {
public:
    Plan(int bits, int channels, int washout, std::vector<float> counts, Words tanh);
    Plan(const Plan &) = delete;

    void add_tap(int frame, Words centre, Words limit, Words gain);
    void add_block(int tap, Words bias, const Words &input_weights, int first_input, const Words &sources,
                   const Words &weights, Word leak, int shift, int activation, unsigned pooling, int segments);

    const Network &network() const { return view; }

private:
    const Word *keep(Words words);
    Terms arrange(int units, const Words &weights, const Words &sources, int width, Words columns = {});
    Terms arrange_dense(int units, const Words &weights, int width);

    Network view{};
    std::vector<float> counts;
    std::vector<Tap> taps;
    std::vector<Block> blocks;
    std::deque<Words> storage;
};

}  // namespace echomote
