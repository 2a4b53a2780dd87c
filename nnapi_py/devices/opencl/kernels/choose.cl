/* SELECT, on tensors of one shape and one quantisation. An item computes one vector.
 * IN is the signed integer type of the elements' size, since only their bits matter. */

kernel void choose(int count, global const uchar* condition, global const IN* if_true,
                   global const IN* if_false, global IN* restrict output) {
    const int item = get_global_id(0);
    if (item >= count) return;
    const int at = item * LANES;
    const VECTOR(IN) holds = CONVERT(IN, LOAD(uchar, condition + at) != (uchar)0);
    STORE(IN, output + at, select(LOAD(IN, if_false + at), LOAD(IN, if_true + at), holds));
}
