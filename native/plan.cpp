#include "plan.hpp"

namespace echomote {

Plan::Plan(int bits, int channels, int washout, std::vector<float> conversion, Words tanh)
    : counts(std::move(conversion)) {
    require(bits == 8 || bits == 16 || bits == 32, "bits must be 8, 16 or 32");
    require(channels >= 1 && channels <= 65536 && washout >= 0, "channels or washout out of range");
    require(counts.size() == (bits == 32 ? 0 : 2 * (size_t)channels), "each channel needs an offset and a scale");
    require(tanh.size() == (bits == 8 ? 17u : bits == 16 ? 65u : 9u), "the tanh table has the wrong size");
    view.bits = bits;
    view.channels = channels;
    view.washout = washout;
    view.count_offset = counts.data();
    view.count_scale = counts.data() + counts.size() / 2;
    view.tanh = keep(std::move(tanh));
}

const Word *Plan::keep(Words words) {
    return words.empty() ? nullptr : storage.emplace_back(std::move(words)).data();
}

void Plan::add_tap(int frame, Words centre, Words limit, Words gain) {
    const size_t channels = view.channels;
    require(frame >= 1, "a frame needs a sample");
    require((centre.empty() || centre.size() == channels) && limit.size() == channels && gain.size() == channels,
            "a tap needs a value for each channel");
    taps.push_back({frame, keep(std::move(centre)), keep(std::move(limit)), keep(std::move(gain))});
    view.taps = taps.data();
    view.tap_count = (int)taps.size();
}

// From [unit][term] to the layout of Terms. The units that fill the last quad have zero weights.
Terms Plan::arrange(int units, const Words &weights, const Words &sources, int width, Words columns) {
    const size_t count = weights.size() / units, size = count * ((units + QUAD - 1) / QUAD * QUAD);
    Words arranged_weights(size), arranged_sources(sources.empty() ? 0 : size);
    for (size_t unit = 0; unit < (size_t)units; ++unit)
        for (size_t j = 0; j < count; ++j) {
            const size_t from = unit * count + j, to = (unit / QUAD * count + j) * QUAD + unit % QUAD;
            const uint32_t low = (uint16_t)weights[from];
            arranged_weights[to] = view.bits == 32 ? weights[from] : (Word)(view.bits == 8 ? low * 0x10001 : low);
            if (sources.empty()) continue;
            require(sources[from] >= 0 && sources[from] < width, "a weight's source does not exist");
            arranged_sources[to] = sources[from] * 8;
        }
    return {(int)count, keep(std::move(arranged_sources)), keep(std::move(columns)), keep(std::move(arranged_weights))};
}

// Leaves out the inputs that no unit weighs; but not in floats, where adding a zero can change the sign of one.
Terms Plan::arrange_dense(int units, const Words &weights, int width) {
    Words columns, used;
    columns.reserve(width);
    for (int column = 0; column < width; ++column) {
        bool weighed = view.bits == 32;
        for (size_t unit = 0; unit < (size_t)units && !weighed; ++unit) weighed = weights[unit * width + column];
        if (weighed) columns.push_back(column);
    }
    used.reserve(units * columns.size());
    for (size_t unit = 0; unit < (size_t)units; ++unit)
        for (const Word column : columns) used.push_back(weights[unit * width + column]);
    return arrange(units, used, {}, width, std::move(columns));
}

void Plan::add_block(int tap, Words bias, const Words &input_weights, int first_input, const Words &sources,
                     const Words &weights, Word leak, int shift, int activation, unsigned pooling, int segments) {
    require(tap < (int)taps.size() && (tap >= 0 || !blocks.empty()), "a block's input does not exist");
    require(!bias.empty() && bias.size() <= 65536, "a block has 1 to 65536 units");
    const int units = (int)bias.size(), width = tap >= 0 ? view.channels : blocks.back().units;
    const size_t fan_in = input_weights.size() / units;
    require(input_weights.size() % units == 0 && fan_in >= 1 && fan_in <= (size_t)width && first_input >= 0,
            "the input weights have the wrong size");
    require(weights.size() % units == 0 && sources.size() == weights.size(), "the recurrent weights have the wrong size");
    require(activation >= TANH && activation <= LINEAR && pooling < 1u << POOLING_KINDS, "unknown activation or pooling");
    require(pooling >> SEGMENTS ? segments >= 1 && segments <= MOST_SEGMENTS : segments == 0, "segments out of range");

    if (view.bits != 32) {
        const int fraction = view.bits == 8 ? 7 : 14;
        require(shift >= 1 && shift <= fraction && leak >= 1 && leak <= 1 << fraction, "shift or leak out of range");
        for (Word &word : bias) {
            const Word scaled = (int16_t)word * ((1 << fraction) - 1);
            word = view.bits == 8 ? (Word)((uint16_t)scaled * 0x10001u) : scaled + (1 << (shift - 1));
        }
    }
    const int quads = (units + QUAD - 1) / QUAD;
    bias.resize((size_t)quads * QUAD);

    Words turns(fan_in < (size_t)width ? input_weights.size() : 0);
    for (size_t i = 0; i < turns.size(); ++i) turns[i] = (Word)((first_input + i) % width);
    const Terms input = turns.empty() ? arrange_dense(units, input_weights, width) : arrange(units, input_weights, turns, width);
    blocks.push_back({tap, units, quads, keep(std::move(bias)), input, arrange(units, weights, sources, units),
                      leak, shift, (Activation)activation, pooling, segments});
    view.blocks = blocks.data();
    view.block_count = (int)blocks.size();
    view.features += (size_t)units * (__builtin_popcount(pooling & ~(1u << SEGMENTS)) + segments);
}

}  // namespace echomote
