format: jb-book
root: index
parts:
  - caption: Start
    chapters:
      - file: setup
      - file: docs/instructors
  - caption: Measure
    chapters:
      - file: chapters/01_timing
  - caption: One chip
    chapters:
      - file: chapters/04_triton_matmul
  - caption: Many chips
    chapters:
      - file: chapters/08_memory
  - caption: Reference
    chapters:
      - file: docs/commands
      - file: docs/timing-library
      - file: docs/kernels
      - file: docs/attention
      - file: docs/memory
      - file: docs/measurements
      - file: docs/grading
      - file: docs/grade_in_colab
      - file: docs/writing-a-lab
      - file: docs/architecture
      - file: docs/publishing
