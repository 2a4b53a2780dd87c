/* For tests on a CPU without VNNI: exactly what vpdpbusd computes. */
#pragma once

static __attribute__((noinline, unused)) vint add_byte_products(vint sums, vint unsigned_bytes,
                                                                vint signed_bytes) {
    for (int shift = 0; shift < 32; shift += 8) {
        const vint weights = (vint)((vuint)signed_bytes << (24 - shift)) >> 24;
        sums = add_wrapping(sums, (unsigned_bytes >> shift & 0xff) * weights);
    }
    return sums;
}
