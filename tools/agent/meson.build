# SPDX-License-Identifier: MIT

# Without a build id, every checkout makes the same stripped file, and so shares saved guests.
executable(
  'guest-agent',
  files('agent.c', 'channel.c', 'stream.c'),
  dependencies: common,
  link_args: '-Wl,--build-id=none',
  build_by_default: get_option('tests').allowed(),
)
