; put a clean plate in the cabinet.
(define (problem demo) (:domain household)
  (:objects
    cabinet_bar_1 countertop_bar_1 sink_bar_basin - receptacle
    plate_bar_1 fork_bar_1 - item)
  (:init
    (present cabinet_bar_1) (present countertop_bar_1) (present sink_bar_basin)
    (in plate_bar_1 countertop_bar_1) (portable plate_bar_1)
    (in fork_bar_1 countertop_bar_1) (portable fork_bar_1)
    (washes sink_bar_basin) (hasdoor cabinet_bar_1) (shut cabinet_bar_1))
  (:goal (and (clean plate_bar_1) (in plate_bar_1 cabinet_bar_1))))
