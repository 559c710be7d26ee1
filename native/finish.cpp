// From pooled sums to features, in place, as engine/pooling.py does it.
#include <cstring>

#include "kernels.hpp"

namespace echomote {
namespace {

void finish_row(const FinishJob &job, Word *__restrict sums, const Word *__restrict factors, const Word *__restrict divisors) {
    const size_t count = job.features;
    if (job.bits == 8) {
        for (size_t i = 0; i < count; ++i) sums[i] = (Word)((uint32_t)sums[i] * factors[i] + (1 << 15)) >> 16;
    } else if (job.bits == 16) {
        for (size_t i = 0; i < count; ++i) sums[i] = (Word)((double)sums[i] * factors[i] / divisors[i]);
    } else {
        for (size_t i = 0; i < count; ++i) ((float *)sums)[i] /= ((const float *)divisors)[i];
    }
}

}  // namespace

// Rows of one length follow one another, and share the work of spreading their few scales over the features.
void INSTRUCTION_SET::finish(const FinishJob &job) {
    Word *const factors = job.scratch, *const divisors = job.scratch + job.features;
    const size_t kinds = job.kind_count;
    const auto spread = [&](Word *to, const Word *table, size_t i) {
        const Word *own = table + job.order[i] * kinds;
        if (i && !memcmp(own, table + job.order[i - 1] * kinds, kinds * sizeof *own)) return;
        for (size_t feature = 0, count = job.features; feature < count; ++feature) to[feature] = own[job.kinds[feature]];
    };
    for (size_t i = 0; i < job.rows; ++i) {
        if (job.bits != 32) spread(factors, job.factors, i);
        if (job.bits != 8) spread(divisors, job.divisors, i);
        finish_row(job, job.sums + job.order[i] * job.features, factors, divisors);
    }
}

}  // namespace echomote
