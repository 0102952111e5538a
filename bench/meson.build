# SPDX-License-Identifier: MIT

hook_object = custom_target(
  input: 'hook.bpf.c',
  output: 'hook.bpf.o',
  depfile: 'hook.bpf.d',
  command: bpf_compile,
)

executable(
  'bench-hook',
  'hook.c',
  custom_target(
    input: hook_object,
    output: 'hook.skel.h',
    command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', 'hook_bpf'],
    capture: true,
  ),
  dependencies: daemon_source,
  build_by_default: get_option('tests').allowed(),
)

watched_state = [daemon_state, declare_dependency(link_args: '-Wl,--wrap=fallocate64')]

foreach name, dependency : { 'dense-tree': watched_state, 'read-loop': libcgperf }
  executable(
    name,
    name + '.c',
    dependencies: [common, dependency],
    build_by_default: get_option('tests').allowed(),
  )
endforeach
