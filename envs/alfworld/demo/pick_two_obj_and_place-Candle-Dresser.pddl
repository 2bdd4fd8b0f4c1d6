; put two candles on the dresser.
(define (problem demo) (:domain household)
  (:objects
    cabinet_bar_1 dresser_bar_1 sofa_bar_1 - receptacle
    candle_bar_1 candle_bar_2 - item)
  (:init
    (present cabinet_bar_1) (present dresser_bar_1) (present sofa_bar_1)
    (in candle_bar_1 cabinet_bar_1) (portable candle_bar_1)
    (in candle_bar_2 sofa_bar_1) (portable candle_bar_2)
    (hasdoor cabinet_bar_1) (shut cabinet_bar_1))
  (:goal (and (in candle_bar_1 dresser_bar_1) (in candle_bar_2 dresser_bar_1))))
