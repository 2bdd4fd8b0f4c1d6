; put two candles on the dresser.
(define (problem demo) (:domain household)
  (:objects
    door bycabinet bydresser bysofa - location
    cabinet_bar_1 dresser_bar_1 sofa_bar_1 - receptacle
    candle_bar_1 candle_bar_2 - item
    CabinetType DresserType SofaType CandleType - kind)
  (:init
    (atLocation door)
    (receptacleType cabinet_bar_1 CabinetType) (receptacleAtLocation cabinet_bar_1 bycabinet) (openable cabinet_bar_1)
    (canContain CabinetType CandleType)
    (receptacleType dresser_bar_1 DresserType) (receptacleAtLocation dresser_bar_1 bydresser)
    (canContain DresserType CandleType)
    (receptacleType sofa_bar_1 SofaType) (receptacleAtLocation sofa_bar_1 bysofa)
    (canContain SofaType CandleType)
    (objectType candle_bar_1 CandleType) (inReceptacle candle_bar_1 cabinet_bar_1) (pickupable candle_bar_1)
    (objectType candle_bar_2 CandleType) (inReceptacle candle_bar_2 sofa_bar_1) (pickupable candle_bar_2))
  (:goal
    (exists (?a - item ?b - item ?r - receptacle)
      (and (objectType ?a CandleType) (objectType ?b CandleType) (not (= ?a ?b))
           (receptacleType ?r DresserType) (inReceptacle ?a ?r) (inReceptacle ?b ?r)))))
