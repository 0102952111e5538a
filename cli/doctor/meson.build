# SPDX-License-Identifier: MIT

doctor_sources = files('doctor.c', 'prerequisites.c')
