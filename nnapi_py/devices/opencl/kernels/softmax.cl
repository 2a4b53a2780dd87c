/* SOFTMAX along any axis. A team computes one line, whose place is the same in both tensors. */

typedef struct {
    Walk lines;
    int length;
    int stride;
    float sharpness; /* beta times the input's scale; it is positive */
    Encoding encoding;
} Softmax;

kernel void softmax(int count, global const IN* restrict input, global OUT* restrict output,
                    Softmax job, local float* shared) {
    if (TEAM >= count) return;
    const int start = locate(job.lines, TEAM);

    float largest = -INFINITY;
    for (int i = MEMBER; i < job.length; i += MEMBERS) {
        largest = fmax(largest, (float)input[start + i * job.stride]);
    }
    largest = combine(largest, false, shared);

    Sum sum = {0.0f, 0.0f};
    for (int i = MEMBER; i < job.length; i += MEMBERS) {
        sum = accumulate(sum, exp((input[start + i * job.stride] - largest) * job.sharpness));
    }
    const float total = combine(sum.total, true, shared);

    for (int i = MEMBER; i < job.length; i += MEMBERS) {
        const int at = start + i * job.stride;
        output[at] = encode(exp((input[at] - largest) * job.sharpness) / total, job.encoding);
    }
}
