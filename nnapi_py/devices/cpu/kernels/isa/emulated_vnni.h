/* For tests on a CPU without VNNI: exactly what vpdpbusd and vpdpwssd compute. */
#pragma once

static __attribute__((noinline, unused)) vint add_byte_products(vint sums, vint unsigned_bytes,
                                                                vint signed_bytes) {
    for (int shift = 0; shift < 32; shift += 8) {
        const vint weights = (vint)((vuint)signed_bytes << (24 - shift)) >> 24;
        sums = add_wrapping(sums, (unsigned_bytes >> shift & 0xff) * weights);
    }
    return sums;
}

#define HAS_SHORT_PRODUCTS 1
static __attribute__((noinline, unused)) vint add_short_products(vint sums, vint a, vint b) {
    const vint low = ((vint)((vuint)a << 16) >> 16) * ((vint)((vuint)b << 16) >> 16);
    return add_wrapping(add_wrapping(sums, low), (a >> 16) * (b >> 16));
}
