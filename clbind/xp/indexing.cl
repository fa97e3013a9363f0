/* Moves units of 1 to 16 bytes between `items` and the places in `array` that `indices` name.

   Offsets and strides are bytes, but those of `indices` are elements. The host has checked the indices.
   Since another thread may change them after that, one that is out of range here is passed over. */

#if PUT
#define ARRAY_ACCESS
#define ITEMS_ACCESS const
#else
#define ARRAY_ACCESS const
#define ITEMS_ACCESS
#endif

#define ADVANCE(axis)                                                                        \
    in_array += place * array_strides.axis, in_indices += place * indices_strides.axis,      \
        in_items += place * items_strides.axis

kernel void move(ARRAY_ACCESS global uchar *restrict array, global const index_t *restrict indices,
                 ITEMS_ACCESS global uchar *restrict items, long array_first, long indices_first,
                 long items_first, ulong8 lengths, long8 array_strides, long8 indices_strides,
                 long8 items_strides, ulong count, long step, ulong length)
{
    EACH_ELEMENT(at, count) {
        long in_array = array_first, in_indices = indices_first, in_items = items_first;
        UNRAVEL(at, ADVANCE);
        long index = indices[in_indices];
#if MASK /* The length is 1, so only a true element is in range. */
        index = !index;
#endif
        index += index < 0 ? length : 0;
        if ((ulong)index < length) {
            in_array += index * step;
#if PUT
            *(global unit_t *)(array + in_array) = *(global const unit_t *)(items + in_items);
#else
            *(global unit_t *)(items + in_items) = *(global const unit_t *)(array + in_array);
#endif
        }
    }
}
