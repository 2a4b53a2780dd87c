/* MEAN over any axes. A team computes one element of the output. */

typedef struct {
    Walk kept;    /* from an output's position to its first term */
    Walk reduced; /* from there to each of its terms */
    Walk result;
    int terms;
    Decoding decoding;
    Encoding encoding;
} Mean;

kernel void mean(int count, global const IN* restrict input, global OUT* restrict output, Mean job,
                 local float* shared) {
    if (TEAM >= count) return;
    global const IN* first = input + locate(job.kept, TEAM);
    Sum sum = {0.0f, 0.0f};
    for (int term = MEMBER; term < job.terms; term += MEMBERS) {
        sum = accumulate(sum, first[locate(job.reduced, term)] - job.decoding.zero);
    }
    const float steps = combine(sum.total, true, shared) / job.terms;
    if (MEMBER == 0) {
        output[locate(job.result, TEAM)] = encode(steps * job.decoding.scale, job.encoding);
    }
}
