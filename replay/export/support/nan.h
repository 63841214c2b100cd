// Floating-point formats, by their size and the bits of Inf.

struct Format { size_t size; uint64_t infinity; };
constexpr Format float16{2, 0x7c00}, bfloat16{2, 0x7f80}, float32{4, 0x7f800000}, float64{8, 0x7ff0000000000000};

// Returns 1, and says where, if the array holds a NaN or, if asked, an Inf.
inline int find_nan(const char *name, const void *array, size_t size, Format format, bool or_inf = false) {
  size_t found = 0;
  for (size_t i = 0; i < size / format.size; i++) {
    uint64_t bits = 0;
    memcpy(&bits, (const char *)array + i * format.size, format.size);
    bits &= ~(uint64_t(1) << (8 * format.size - 1));
    if ((bits > format.infinity || (or_inf && bits == format.infinity)) && found++ == 0)
      printf("%s in %s, first at element %zu\n", bits > format.infinity ? "NaN" : "Inf", name, i);
  }
  if (found) printf("%zu of %zu elements are not finite\n", found, size / format.size);
  return found > 0;
}
