// For the launcher that building.py writes after a kernel that has no host code.
#pragma once

namespace emulator {

// A GPU copies a launch's arguments as bytes, so each parameter must have just their type.
template <class Parameter, class Argument>
constexpr bool takes = __is_same(Parameter, Argument);
template <class T> constexpr bool takes<const T*, T*> = true;
template <> constexpr bool takes<unsigned, int> = true;

template <class... Arguments, class... Parameters>
constexpr bool accepts(void (*)(Parameters...)) {
  return (takes<Parameters, Arguments> && ...);
}

template <int... AT, class... Parameters>
void call_at(void (*kernel)(Parameters...), void** arguments) {
  kernel(*(Parameters*)arguments[AT]...);
}

template <class... Parameters> void call(void (*kernel)(Parameters...), void** arguments) {
  call_at<__integer_pack(int(sizeof...(Parameters)))...>(kernel, arguments);
}

// A letter for each parameter: `p` for a pointer, `f` for a float, `d` for a double, `i` or `l` for
// an integer of up to 4 bytes or of 8, and `s` for a struct.
template <class T> constexpr char letter = __is_class(T) ? 's' : sizeof(T) > 4 ? 'l' : 'i';
template <class T> constexpr char letter<T*> = 'p';
template <> constexpr char letter<float> = 'f';
template <> constexpr char letter<double> = 'd';

template <class... Parameters> const char* letters(void (*)(Parameters...)) {
  static const char text[] = {letter<Parameters>..., 0};
  return text;
}

}  // namespace emulator
