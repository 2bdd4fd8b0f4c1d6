; put a hot potato on the diningtable.
(define (problem demo) (:domain household)
  (:objects
    diningtable_bar_1 fridge_bar_1 microwave_bar_1 - receptacle
    potato_bar_1 cup_bar_1 - item)
  (:init
    (present diningtable_bar_1) (present fridge_bar_1) (present microwave_bar_1)
    (in potato_bar_1 fridge_bar_1) (portable potato_bar_1)
    (in cup_bar_1 diningtable_bar_1) (portable cup_bar_1)
    (heats microwave_bar_1) (cools fridge_bar_1) (hasdoor fridge_bar_1) (shut fridge_bar_1))
  (:goal (and (hot potato_bar_1) (in potato_bar_1 diningtable_bar_1))))
