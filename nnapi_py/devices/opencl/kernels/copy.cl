/* Moves elements from one walk to another. All reshaping, transposing, joining, padding and
 * repeating is this. IN is the signed integer type of the elements' size. */

typedef struct {
    Walk source;
    Walk target;
    int width; /* elements for an item: LANES where both walks have such runs, or else 1 */
} Copy;

kernel void copy(int count, global const IN* restrict input, global IN* restrict output, Copy job) {
    const int item = get_global_id(0);
    if (item >= count) return;
    global const IN* from = input + locate(job.source, item * job.width);
    global IN* to = output + locate(job.target, item * job.width);
    if (job.width == LANES) {
        VECTOR(vstore)(VECTOR(vload)(0, from), 0, to);
    } else {
        *to = *from;
    }
}
