# SPDX-License-Identifier: MIT

subdir('event')
subdir('config')
subdir('container')
