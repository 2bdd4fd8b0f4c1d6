; put a key on the shelf.
(define (problem demo) (:domain household)
  (:objects
    desk_bar_1 drawer_bar_1 shelf_bar_1 - receptacle
    key_bar_1 pen_bar_1 - item)
  (:init
    (present desk_bar_1) (present drawer_bar_1) (present shelf_bar_1)
    (in key_bar_1 drawer_bar_1) (portable key_bar_1)
    (in pen_bar_1 desk_bar_1) (portable pen_bar_1)
    (hasdoor drawer_bar_1) (shut drawer_bar_1))
  (:goal (in key_bar_1 shelf_bar_1)))
