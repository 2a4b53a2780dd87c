/* Rearranges a filter [channel][tap][depth] for convolution.cl, less its zero point.
 *
 * A term is one (tap, depth) of the sum, and a panel is the channels of one tile. The strides give
 * [term][panel][channel], which neighbouring items of a GPU read as one run, or
 * [panel][term][channel], which one item on a CPU does. Channels beyond the last are zero.
 */

typedef struct {
    int channels;
    int terms;
    int depth;
    int in_pitch;
    int panel_width;
    int panel_stride;
    int term_stride;
    float zero;
} Packing;

kernel void pack_filter(int count, global const IN* restrict filter, global OUT* restrict packed,
                        Packing job) {
    const int item = get_global_id(0);
    if (item >= count) return;
    const int channel = item / job.terms;
    const int term = item % job.terms;
    const int source = item / job.depth * job.in_pitch + item % job.depth;
    const float weight = channel < job.channels ? filter[source] - job.zero : 0.0f;
    packed[channel / job.panel_width * job.panel_stride + term * job.term_stride +
           channel % job.panel_width] = (OUT)weight;
}
