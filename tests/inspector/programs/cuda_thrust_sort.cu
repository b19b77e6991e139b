#include <cstdio>
#include <thrust/device_vector.h>
#include <thrust/sort.h>

int main() {
  thrust::device_vector<int> keys(3);
  keys[0] = 2, keys[1] = 0, keys[2] = 1;
  thrust::sort(keys.begin(), keys.end());
  puts(keys[2] == 2 ? "right" : "wrong");
}
