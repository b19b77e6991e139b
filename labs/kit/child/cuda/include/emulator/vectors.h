// `float4` and its kin.
#pragma once

namespace emulator {

template <int BYTES> struct BitsOf;
template <> struct BitsOf<2> { typedef short type; };
template <> struct BitsOf<4> { typedef int type; };
template <> struct BitsOf<8> { typedef long long type; };
template <> struct BitsOf<16> { typedef __int128 type; };

// In as few accesses as a GPU would make: the widest is of 16 bytes.
template <class T> EMULATED void copy_whole(T* to, const T* from) {
  typedef typename BitsOf<sizeof(T) < 16 ? sizeof(T) : 16>::type Bits;
  *(Bits*)to = *(const Bits*)from;
  if constexpr (sizeof(T) > 16) ((Bits*)to)[1] = ((const Bits*)from)[1];
}

// g++ reports no access for a plain struct that is passed to a function or returned from one.
// So these copy themselves.
#define EMULATED_COPY(Vector)                                                 \
  Vector() = default;                                                         \
  EMULATED Vector(const Vector& from) { emulator::copy_whole(this, &from); }  \
  EMULATED Vector& operator=(const Vector& from) {                            \
    emulator::copy_whole(this, &from);                                        \
    return *this;                                                             \
  }

template <class T> struct alignas(2 * sizeof(T)) Two {
  T x, y;
  EMULATED constexpr Two(T x, T y = T()) : x(x), y(y) {}
  EMULATED_COPY(Two)
};

template <class T> struct Three {
  T x, y, z;
  Three() = default;
  EMULATED constexpr Three(T x, T y = 0, T z = 0) : x(x), y(y), z(z) {}
  EMULATED constexpr Three(const Three& from) : x(from.x), y(from.y), z(from.z) {}
  EMULATED Three& operator=(const Three& from) { return x = from.x, y = from.y, z = from.z, *this; }
};

template <class T> struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) Four {
  T x, y, z, w;
  EMULATED constexpr Four(T x, T y = 0, T z = 0, T w = 0) : x(x), y(y), z(z), w(w) {}
  EMULATED_COPY(Four)
};

template <class To, class From> EMULATED To bits_as(const From& from) {
  To to = To();
  for (size_t at = 0; at < sizeof(To) && at < sizeof(From); at++)
    ((char*)&to)[at] = ((const char*)&from)[at];
  return to;
}

struct Destructor { EMULATED Destructor() {} EMULATED ~Destructor() {} };  // see structs.py

// So that an argument is converted to the type that another has fixed.
template <class T> struct Same { typedef T type; };
template <class T> using As = typename Same<T>::type;

}  // namespace emulator

#define EMULATED_VECTORS(name, T)                                                  \
  typedef emulator::Two<T> name##2;                                                \
  typedef emulator::Three<T> name##3;                                              \
  typedef emulator::Four<T> name##4;                                               \
  EMULATED name##2 make_##name##2(T x, T y) { return {x, y}; }                     \
  EMULATED name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }             \
  EMULATED name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
EMULATED_VECTORS(char, signed char)
EMULATED_VECTORS(uchar, unsigned char)
EMULATED_VECTORS(short, short)
EMULATED_VECTORS(ushort, unsigned short)
EMULATED_VECTORS(int, int)
EMULATED_VECTORS(uint, unsigned)
EMULATED_VECTORS(longlong, long long)
EMULATED_VECTORS(ulonglong, unsigned long long)
EMULATED_VECTORS(float, float)
EMULATED_VECTORS(double, double)

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(const uint3& from) : x(from.x), y(from.y), z(from.z) {}
};
